#include "driver/compile.h"

#include <algorithm>

#include "driver/compile_report.h"
#include "driver/lowered.h"
#include "driver/source.h"
#include "ir/text.h"
#include "isa/registers.h"
#include "passes/passes.h"
#include "report/text.h"
#include "tflite/writer.h"

namespace markeb::driver {
namespace {

// The graph shows neither side effects nor the tensors whose memory the compiler does not plan.
bool MustKeepOrder(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  const auto is_hidden = [&](int index) {
    if (index == tflite::kNoTensor) return false;
    const tflite::Tensor& tensor = subgraph.tensors[index];
    return !tensor.is_constant &&
           (tensor.is_dynamic || BitsOf(tensor.type) == 0 || tensor.type == tflite::TensorType::kResource);
  };
  return HasSideEffects(subgraph, op) || std::any_of(op.inputs.begin(), op.inputs.end(), is_hidden) ||
         std::any_of(op.outputs.begin(), op.outputs.end(), is_hidden);
}

void DumpGraph(const char* stage, int subgraph, const ir::Graph& graph, const Options& options,
               const Context& context) {
  if (std::find(options.dumps.begin(), options.dumps.end(), stage) == options.dumps.end()) return;
  context.Log(Severity::kDebug, safe::StrFormat("# Subgraph %d after %s\n%s", subgraph, stage, ir::ToText(graph)));
}

bool HasNpuWork(const ir::Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const ir::Node& node) {
    return !std::holds_alternative<ir::Input>(node.op) && !std::holds_alternative<ir::Constant>(node.op) &&
           !std::holds_alternative<ir::Opaque>(node.op);
  });
}

// The .ini file's size is a budget only for speed. Under Size it would ask for the fastest plan, not the smallest.
schedule::Options ScheduleOptions(const Options& options, const target::Target& target) {
  schedule::Options result = options.schedule;
  if (!result.budget_bytes && result.goal == schedule::Goal::kPerformance)
    result.budget_bytes = target.arena_cache_size;
  return result;
}

StatusOr<std::vector<LoweredSubgraph>> ImportAll(const Model& source, const Options& options,
                                                 const target::Target& target, const Context& context) {
  std::vector<LoweredSubgraph> subgraphs;
  for (int s = 0; s < std::ssize(source.tflite.subgraphs); ++s) {
    MARKEB_ASSIGN_OR_RETURN(tflite::ImportedSubgraph imported, ImportGraph(source, s, options, target, context));
    DumpGraph("import", s, imported.graph, options, context);
    subgraphs.push_back({std::move(imported.graph), std::move(imported.cpu_reasons)});
  }
  return subgraphs;
}

// Each subgraph gets the arena above those before it, since one may run in the middle of another. The main one comes
// last, so that its plan meets the budget for them all.
Status LowerAll(const tflite::Model& source, const Options& options, const target::Target& target,
                const Context& context, std::vector<LoweredSubgraph>& subgraphs, Bytes& constants) {
  schedule::Options schedule = ScheduleOptions(options, target);
  for (int s = static_cast<int>(subgraphs.size()) - 1; s >= 0; --s) {
    LoweredSubgraph& lowered = subgraphs[s];
    if (!HasNpuWork(lowered.graph)) continue;
    MARKEB_ASSIGN_OR_RETURN(lowered.graph, passes::Optimize(lowered.graph, target, context));
    DumpGraph("passes", s, lowered.graph, options, context);
    lowered.graph = passes::Partition(lowered.graph, [&subgraph = source.subgraphs[s]](int op) {
      return MustKeepOrder(subgraph, subgraph.operators[op]);
    });
    DumpGraph("partition", s, lowered.graph, options, context);

    schedule::Options own = schedule;
    if (s > 0 && !target.HasFastRegion() && schedule.budget_bytes && HasNpuWork(subgraphs[0].graph)) {
      own.goal = schedule::Goal::kSize;
      own.budget_bytes.reset();
    }
    lowered.arena_base = schedule.arena_base;
    MARKEB_ASSIGN_OR_RETURN(lowered.executable, lowering::Lower(lowered.graph, target, own, context, constants));
    schedule.arena_base = RoundUp(lowered.executable->summary.arena_bytes, schedule.cpu_tensor_alignment);
    if (options.check_hazards) MARKEB_RETURN_IF_ERROR(CheckStreams(lowered, target, std::ssize(constants), context));
  }
  return OkStatus();
}

StatusOr<tflite::Model> Assemble(const Model& source, const std::vector<LoweredSubgraph>& subgraphs, Bytes constants,
                                 const Options& options, const target::Npu& npu) {
  tflite::ModelPlan plan = {.constants = std::move(constants)};
  for (size_t s = 0; s < subgraphs.size(); ++s) {
    MARKEB_ASSIGN_OR_RETURN(plan.subgraphs.emplace_back(),
                            PlanSubgraph(source.tflite.subgraphs[s], subgraphs[s], options, npu));
    if (!subgraphs[s].executable) continue;
    plan.fast_scratch_bytes = std::max(plan.fast_scratch_bytes, subgraphs[s].executable->summary.fast_bytes);
  }
  Bytes stop;
  isa::AppendCommand(stop, isa::ShortCommand(isa::kOpStop, isa::kStopMask));
  MARKEB_ASSIGN_OR_RETURN(plan.idle_payload, WrapStream(npu, stop, options, 0));
  return tflite::AssembleCompiledModel(source.tflite, std::move(plan));
}

// Each stream would have its own inputs at the start of region 3, which no run-time arranges.
Status CheckSeparateRegions(const report::Report& report, const Options& options) {
  if (!options.schedule.separate_io_regions || report.Count(report::Placement::kCpu) == 0) return OkStatus();
  return WithContext(RefuseCpuOperators(report), "separate-io-regions needs a model that is wholly on the NPU");
}

StatusOr<Program> Build(const Model& source, const Options& options, const target::Target& target,
                        const Context& context) {
  Program program = {.options = options, .source_format = source.format};
  report::Report& report = program.report;
  report = {.name = report::Printable(options.name), .format = NameOf(source.format), .target = target};

  MARKEB_ASSIGN_OR_RETURN(std::vector<LoweredSubgraph> subgraphs, ImportAll(source, options, target, context));
  const OperatorNumbers numbers = ListSourceOperators(source.tflite, subgraphs, report);
  if (options.require_npu) MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report), "require-npu"));
  MARKEB_RETURN_IF_ERROR(CheckSeparateRegions(report, options));

  Bytes constants;
  MARKEB_RETURN_IF_ERROR(LowerAll(source.tflite, options, target, context, subgraphs, constants));

  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0));
  MARKEB_ASSIGN_OR_RETURN(program.model, Assemble(source, subgraphs, std::move(constants), options, target.npu));
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0.5));
  MARKEB_ASSIGN_OR_RETURN(program.file, tflite::WriteModel(program.model));
  MARKEB_ASSIGN_OR_RETURN(program.streams, FindStreams(program.model));
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 1));
  MARKEB_RETURN_IF_ERROR(ReportOnProgram(subgraphs, numbers, context, program));
  return program;
}

// The back end knows only what it places, and under Size it is not told the .ini file's size. Tensors left to the
// run-time come out of the same budget.
StatusOr<Program> BuildWithinBudget(const Model& source, const Options& options, const target::Target& target,
                                    const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(Program program, Build(source, options, target, context));
  const std::optional<int64_t> budget = target.arena_cache_size;
  if (!budget || program.report.SramBytes() <= *budget) return program;
  const int64_t unplanned = target.HasFastRegion() ? 0 : program.report.unplanned_bytes;
  // Then the back end was allowed over the budget, and has said so.
  if (unplanned == 0 && ScheduleOptions(options, target).budget_bytes) return program;

  Options tighter = options;
  tighter.schedule.budget_bytes = std::max<int64_t>(0, *budget - unplanned);
  tighter.schedule.allow_over_budget = true;
  Context silent = context;
  silent.log = nullptr;
  MARKEB_ASSIGN_OR_RETURN(program, Build(source, tighter, target, silent));
  program.options = options;
  program.report.plan->budget_bytes = options.schedule.budget_bytes;
  if (program.report.SramBytes() <= *budget) return program;
  std::string failure = safe::StrFormat("no plan fits in %d bytes%s; the smallest needs %d", *budget,
                                        options.schedule.budget_bytes ? "" : ", the memory mode's arena_cache_size",
                                        program.report.SramBytes());
  if (unplanned > 0) {
    safe::StrAppendFormat(&failure, ", of which %d are CPU operators' tensors that the run-time places",
                          program.report.unplanned_bytes);
  }
  if (!options.schedule.allow_over_budget) return OverBudget("%s", failure);
  context.Log(Severity::kWarning, failure);
  return program;
}

}  // namespace

StatusOr<Program> Compile(const Model& source, const Options& options, const Context& caller) {
  if (source.compiled) {
    return InvalidModel("this model is already compiled for an Ethos-U; compile the original, or inspect this file");
  }
  std::vector<std::string> warnings;
  Context context = caller;
  context.log = [&](Severity severity, const std::string& message) {
    if (severity == Severity::kWarning) warnings.push_back(report::Printable(message));
    caller.Log(severity, severity == Severity::kWarning ? warnings.back() : message);
  };

  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved, ResolveTarget(options));
  for (const std::string& warning : resolved.warnings) context.Log(Severity::kWarning, warning);
  for (const std::string& warning : source.tflite.warnings) context.Log(Severity::kWarning, warning);
  MARKEB_ASSIGN_OR_RETURN(const std::optional<Model> stateful,
                          WithStateOnNpu(source, options, resolved.target, context));
  MARKEB_ASSIGN_OR_RETURN(Program program,
                          BuildWithinBudget(stateful ? *stateful : source, options, resolved.target, context));
  for (const std::string& warning : ClosingWarnings(source, program)) context.Log(Severity::kWarning, warning);
  program.report.warnings = std::move(warnings);
  return program;
}

}  // namespace markeb::driver
