#include "driver/source.h"

#include <algorithm>

#include "driver/tosa_source.h"
#include "lowering/executable.h"
#include "passes/passes.h"
#include "tflite/import/resources.h"

namespace markeb::driver {
namespace {

Status TryOnNpu(const ir::Graph& graph, const target::Target& target, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const ir::Graph primitive, passes::Legalize(graph, target, context));
  return lowering::CheckLowerable(primitive, target);
}

}  // namespace

StatusOr<tflite::ImportedSubgraph> ImportGraph(const Model& model, int subgraph, const Options& options,
                                               const target::Target& target, const Context& context) {
  // A trial can be cancelled, but its progress is that of the import.
  const char* stage = "importing";
  double done = 0;
  Context outer = context;
  outer.progress = [&](const char* new_stage, double share) {
    stage = new_stage;
    done = share;
    return context.Progress(stage, done).ok();
  };
  Context inner;
  inner.progress = [&](const char*, double) { return context.Progress(stage, done).ok(); };

  if (model.format == Format::kTosa) return ImportTosaGraph(model, target, inner);

  const std::vector<std::string>& ignored = options.ignored_operators;
  const tflite::Trial trial = [&](std::span<const int> operators, const ir::Graph& graph) -> Status {
    for (int index : operators) {
      const std::string kind = model.tflite.subgraphs[subgraph].operators[index].Name();
      if (std::find(ignored.begin(), ignored.end(), kind) != ignored.end()) {
        return Unsupported("the option ignore-ops names %s", kind);
      }
    }
    return TryOnNpu(graph, target, inner);
  };
  // The fast forms cost a few kilobytes, which only a budget below this would notice.
  constexpr int64_t kAmpleBytes = 64 << 10;
  const bool tight = options.schedule.budget_bytes ? *options.schedule.budget_bytes < kAmpleBytes
                                                   : options.schedule.goal == schedule::Goal::kSize;
  const tflite::ImportOptions import_options = {.litert_fully_connected = options.litert_fully_connected,
                                                .force_symmetric_int_weights = options.force_symmetric_int_weights,
                                                .least_memory = tight};
  return tflite::ImportSubgraph(model.tflite, subgraph, import_options, trial, outer);
}

StatusOr<std::optional<Model>> WithStateOnNpu(const Model& model, const Options& options, const target::Target& target,
                                              const Context& context) {
  for (const std::string& kind : options.ignored_operators) {
    if (kind == "CALL_ONCE" || kind == "VAR_HANDLE") return std::nullopt;
  }
  std::optional<tflite::Model> rewritten = tflite::WithResourcesAsVariables(model.tflite);
  if (!rewritten) return std::nullopt;
  Model result = model;
  result.tflite = *std::move(rewritten);
  Context silent = context;
  silent.log = nullptr;
  MARKEB_ASSIGN_OR_RETURN(const tflite::ImportedSubgraph imported, ImportGraph(result, 0, options, target, silent));
  const tflite::Subgraph& subgraph = result.tflite.subgraphs[0];
  for (size_t i = 0; i < subgraph.operators.size(); ++i) {
    if (IsStateAccess(subgraph, subgraph.operators[i]) && !imported.cpu_reasons[i].empty()) return std::nullopt;
  }
  return result;
}

}  // namespace markeb::driver
