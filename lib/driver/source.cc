#include "driver/source.h"

#include <algorithm>

#include "driver/tosa_source.h"
#include "formats/tflite/import/resources.h"
#include "lowering/executable.h"
#include "passes/passes.h"
#include "schedule/sketch.h"

namespace markeb::driver {
namespace {

Status TryOnNpu(const ir::Graph& graph, const target::Target& target, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const ir::Graph primitive, passes::Legalize(graph, target, context));
  MARKEB_ASSIGN_OR_RETURN(const schedule::Plan sketch, schedule::SketchPlan(primitive, target));
  return lowering::CheckLowerable(sketch, target.npu);
}

template <typename Predicate>
bool AnyOperator(const Model& model, Predicate holds) {
  return std::any_of(model.tflite.subgraphs.begin(), model.tflite.subgraphs.end(),
                     [&](const tflite::Subgraph& subgraph) {
                       return std::any_of(subgraph.operators.begin(), subgraph.operators.end(),
                                          [&](const tflite::Operator& op) { return holds(subgraph, op); });
                     });
}

bool ReadsVariable(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  return std::any_of(op.inputs.begin(), op.inputs.end(),
                     [&](int input) { return input != tflite::kNoTensor && subgraph.tensors[input].is_variable; });
}

bool HandlesResource(const tflite::Operator& op) {
  using enum tflite::Builtin;
  return op.code == kCallOnce || op.code == kVarHandle || op.code == kReadVariable || op.code == kAssignVariable;
}

}  // namespace

StatusOr<tflite::ImportedSubgraph> ImportGraph(const Request& request, int subgraph, const Context& context) {
  const Model& model = *request.source;
  const Options& options = *request.options;
  const target::Target& target = *request.target;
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

  const tflite::Subgraph& source = model.tflite.subgraphs[subgraph];
  const std::vector<std::string>& ignored = options.ignored_operators;
  const tflite::Trial trial = [&](std::span<const int> operators, const ir::Graph& graph) -> Status {
    for (int index : operators) {
      const std::string kind = source.operators[index].Name();
      if (std::find(ignored.begin(), ignored.end(), kind) != ignored.end()) {
        return Unsupported("the option ignore-ops names %s", kind);
      }
      if (request.state.form == StateForm::kOnCpu && ReadsVariable(source, source.operators[index]))
        return Unsupported("%s", request.state.cpu_reason);
    }
    return TryOnNpu(graph, target, inner);
  };
  const tflite::ImportOptions import_options = {.litert_fully_connected = options.litert_fully_connected,
                                                .force_symmetric_int_weights = options.force_symmetric_int_weights,
                                                .least_memory = request.least_memory};
  MARKEB_ASSIGN_OR_RETURN(tflite::ImportedSubgraph imported,
                          tflite::ImportSubgraph(model.tflite, subgraph, import_options, trial, outer));
  for (size_t i = 0; request.keeps_resources && i < source.operators.size(); ++i) {
    if (HandlesResource(source.operators[i])) imported.cpu_reasons[i] = request.state.cpu_reason;
  }
  return imported;
}

bool HasLeanerForm(const Model& model) {
  return AnyOperator(model, [](const tflite::Subgraph&, const tflite::Operator& op) {
    return op.code == tflite::Builtin::kUnidirectionalSequenceLstm;
  });
}

bool HasVariables(const Model& model) { return AnyOperator(model, ReadsVariable); }

StatusOr<std::optional<Model>> WithStateOnNpu(const Request& request, const Context& context) {
  const Model& model = *request.source;
  for (const std::string& kind : request.options->ignored_operators) {
    if (kind == "CALL_ONCE" || kind == "VAR_HANDLE") return std::nullopt;
  }
  std::optional<tflite::Model> rewritten = tflite::WithResourcesAsVariables(model.tflite);
  if (!rewritten) return std::nullopt;
  Model result = model;
  result.tflite = *std::move(rewritten);
  Context silent = context;
  silent.log = nullptr;
  Request trial = request;
  trial.source = &result;
  trial.state = {StateForm::kInArena};
  MARKEB_ASSIGN_OR_RETURN(const tflite::ImportedSubgraph imported, ImportGraph(trial, 0, silent));
  const tflite::Subgraph& subgraph = result.tflite.subgraphs[0];
  for (size_t i = 0; i < subgraph.operators.size(); ++i) {
    if (IsStateAccess(subgraph, subgraph.operators[i]) && !imported.cpu_reasons[i].empty()) return std::nullopt;
  }
  return result;
}

}  // namespace markeb::driver
