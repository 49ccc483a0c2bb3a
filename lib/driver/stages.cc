#include "driver/stages.h"

#include <algorithm>

#include "ir/text.h"
#include "ir/verifier.h"
#include "lowering/executable.h"
#include "model/refusal.h"
#include "passes/passes.h"
#include "report/build.h"
#include "run/check.h"
#include "schedule/plan_text.h"
#include "schedule/scheduler.h"
#include "schedule/sketch.h"
#include "support/math.h"

namespace markeb::driver {
namespace {

bool Dumps(const Job& job, const char* stage) { return std::ranges::count(job.options.dumps, stage) > 0; }

Status EndStage(const Job& job, const char* stage, size_t subgraph, const ir::Graph& graph, const Context& context) {
  if (Dumps(job, stage))
    context.Log(Severity::kDebug, safe::StrFormat("# Subgraph %d after %s\n%s", subgraph, stage, ir::ToText(graph)));
  const Status valid = ir::Verify(graph);
  return valid.ok() ? valid : Internal("markeb's graph is not valid after %s: %s", stage, MessageOf(valid));
}

// The NPU can run a graph of primitive operators exactly when it can be packed and written as commands.
Status TryBackEnd(const StatusOr<ir::Graph>& primitive, const target::Target& target) {
  MARKEB_RETURN_IF_ERROR(primitive.status());
  MARKEB_ASSIGN_OR_RETURN(const schedule::Plan sketch, schedule::SketchPlan(*primitive, target));
  return lowering::CheckLowerable(sketch, target.npu);
}

Status RequireWhole(const Job& job, const model::Source& source, size_t subgraph, const StatusOr<ir::Graph>& primitive,
                    const Context& context) {
  const Status status = TryBackEnd(primitive, job.target);
  if (!model::IsRefusal(status)) return status;
  const Context quiet = {.progress = [&](const char*, double) { return context.Progress("importing", 1).ok(); }};
  const auto trial = [&](const ir::Graph& graph, const target::Npu& npu) {
    target::Target target = job.target;
    target.npu = npu;
    return TryBackEnd(passes::Optimize(graph, target, quiet), target);
  };
  return model::ExplainRefusal(job.model.format, source.subgraphs[subgraph], status, job.target.npu, trial, context);
}

bool IsNpuWork(const ir::Node& node) {
  return !std::holds_alternative<ir::Input>(node.op) && !std::holds_alternative<ir::Constant>(node.op) &&
         !std::holds_alternative<ir::Opaque>(node.op);
}

// Each subgraph gets the arena above those before it, since one may run in the middle of another. The main one comes
// last, so that its plan meets the budget for them all.
StatusOr<Schedule> ScheduleAll(const Job& job, const model::Source& source, const Graphs& graphs,
                               schedule::Options options, const Context& context) {
  Schedule result;
  result.plans.resize(graphs.size());
  result.compilation.subgraphs.resize(graphs.size());
  for (size_t s = graphs.size(); s-- > 0;) {
    if (!graphs[s]) continue;
    const model::ImportedSubgraph& imported = source.subgraphs[s];
    options.beside_arena_bytes += imported.state_bytes;
    schedule::Options own = options;
    for (const auto& [tensor, at] : imported.variable_addresses)
      own.variable_addresses[tensor] = {at.region, at.offset};
    own.io_regions_may_coincide = imported.io_regions_coincide;
    if (s > 0 && graphs[0] && options.budget_bytes && !job.target.HasFastRegion()) {
      own.goal = schedule::Goal::kSize;
      own.budget_bytes.reset();
    }
    MARKEB_ASSIGN_OR_RETURN(result.plans[s], schedule::MakePlan(*graphs[s], job.target, own, context));
    model::Executable& executable = result.compilation.subgraphs[s].emplace(lowering::LayOut(*result.plans[s]));
    executable.graph = &*graphs[s];
    executable.arena_base = options.arena_base;
    options.arena_base = RoundUp(executable.arena_bytes, options.cpu_tensor_alignment);
    result.sram_bytes = std::max(result.sram_bytes, executable.fast_bytes);
  }
  return result;
}

// Completes `sram_bytes`, and returns what the run-time adds for CPU operators. It fills the gaps of a plan, so that is
// known only afterwards.
StatusOr<int64_t> MeasureRuntime(const Job& job, const model::Source& source, Schedule& schedule) {
  if (job.target.HasFastRegion()) return 0;
  MARKEB_ASSIGN_OR_RETURN(const model::Program program, source.Measure(schedule.compilation));
  schedule.sram_bytes = program.SramBytes(/*has_fast_region=*/false);
  return program.unplanned_bytes - program.state_bytes;
}

}  // namespace

StatusOr<std::unique_ptr<model::Source>> Import(const Job& job, const Context& context) {
  // A trial can be cancelled, but its progress is that of the import.
  const char* stage = "importing";
  double done = 0;
  Context outer = context;
  outer.progress = [&](const char* new_stage, double share) {
    return context.Progress(stage = new_stage, done = share).ok();
  };
  const Context inner = {.progress = [&](const char*, double) { return context.Progress(stage, done).ok(); }};
  const auto runs_on_npu = [&](const ir::Graph& graph) {
    return TryBackEnd(passes::Legalize(graph, job.target, inner), job.target);
  };
  MARKEB_ASSIGN_OR_RETURN(
      std::unique_ptr<model::Source> source,
      job.model.Import({job.options.source, job.target, job.least_memory, job.is_bare}, runs_on_npu, outer));
  for (size_t s = 0; s < source->subgraphs.size(); ++s)
    MARKEB_RETURN_IF_ERROR(EndStage(job, "import", s, source->subgraphs[s].graph, context));
  if (job.options.require_npu)
    MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report::OperatorList(*source).operators), "require-npu"));
  return source;
}

StatusOr<Graphs> RunPasses(const Job& job, const model::Source& source, const Context& context) {
  Graphs graphs(source.subgraphs.size());
  for (size_t s = 0; s < graphs.size(); ++s) {
    const model::ImportedSubgraph& imported = source.subgraphs[s];
    if (std::ranges::none_of(imported.graph.nodes, IsNpuWork)) continue;
    const StatusOr<ir::Graph> primitive =
        (job.optimises ? passes::Optimize : passes::Legalize)(imported.graph, job.target, context);
    MARKEB_RETURN_IF_ERROR(source.can_use_cpu ? primitive.status() : RequireWhole(job, source, s, primitive, context));
    MARKEB_RETURN_IF_ERROR(EndStage(job, "passes", s, *primitive, context));
    graphs[s] = passes::Partition(*primitive, [&](int op) { return imported.MustKeepOrder(op); });
    MARKEB_RETURN_IF_ERROR(EndStage(job, "partition", s, *graphs[s], context));
  }
  return graphs;
}

// The target holds the budget, whether the option or the .ini file gave it. Under Size the file's is only a ceiling,
// since a budget asks for the fastest plan that fits. If a plan passes that ceiling, or leaves the run-time too little,
// the scheduler gets one more turn.
StatusOr<Schedule> ScheduleWithinBudget(const Job& job, const model::Source& source, const Graphs& graphs,
                                        const Context& context) {
  const std::optional<int64_t> budget = job.target.arena_cache_size;
  schedule::Options options = job.options.schedule;
  if (options.goal == schedule::Goal::kPerformance) options.budget_bytes = budget;
  options.chain &= job.optimises;
  MARKEB_ASSIGN_OR_RETURN(Schedule result, ScheduleAll(job, source, graphs, options, context));
  if (!budget) return result;
  MARKEB_ASSIGN_OR_RETURN(const int64_t runtime_bytes, MeasureRuntime(job, source, result));
  const bool scheduler_has_warned = runtime_bytes == 0 && options.budget_bytes && options.allow_over_budget;
  if (result.sram_bytes <= *budget || scheduler_has_warned) return result;

  options.budget_bytes = budget;
  options.beside_arena_bytes = runtime_bytes;
  options.allow_over_budget = true;
  const Context silent = {.progress = context.progress, .threads = context.threads};
  MARKEB_ASSIGN_OR_RETURN(result, ScheduleAll(job, source, graphs, options, silent));
  MARKEB_ASSIGN_OR_RETURN(const int64_t final_runtime_bytes, MeasureRuntime(job, source, result));
  if (result.sram_bytes <= *budget) return result;
  std::string failure = safe::StrFormat("no plan fits in %d bytes%s; the smallest needs %d", *budget,
                                        job.options.schedule.budget_bytes ? "" : ", the memory mode's arena_cache_size",
                                        result.sram_bytes);
  if (runtime_bytes > 0)
    safe::StrAppendFormat(&failure, ", of which %d are CPU operators' tensors that the run-time places",
                          final_runtime_bytes);
  if (!job.options.schedule.allow_over_budget) return OverBudget("%s", failure);
  context.Log(Severity::kWarning, failure);
  return result;
}

Status Lower(const Job& job, const model::Source& source, Schedule& schedule, const Context& context) {
  Bytes& constants = schedule.compilation.constants;
  for (size_t s = schedule.plans.size(); s-- > 0;) {
    if (!schedule.plans[s]) continue;
    const schedule::Plan& plan = *schedule.plans[s];
    model::Executable& executable = *schedule.compilation.subgraphs[s];
    if (Dumps(job, "plan")) context.Log(Severity::kDebug, schedule::ToText(*executable.graph, plan));
    const bool coincide = source.subgraphs[s].io_regions_coincide;
    MARKEB_RETURN_IF_ERROR(lowering::Lower(plan, job.target.npu, {job.options.max_block_dependency, coincide}, context,
                                           executable, constants));
    if (job.options.check_hazards)
      MARKEB_RETURN_IF_ERROR(
          run::CheckExecutable(executable, job.target.npu, std::ssize(constants), coincide, context));
  }
  return OkStatus();
}

}  // namespace markeb::driver
