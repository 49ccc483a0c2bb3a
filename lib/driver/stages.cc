#include "driver/stages.h"

#include <algorithm>

#include "ir/text.h"
#include "ir/verifier.h"
#include "lowering/executable.h"
#include "model/refusal.h"
#include "passes/lean/forms.h"
#include "passes/passes.h"
#include "report/build.h"
#include "run/check.h"
#include "schedule/plan_text.h"
#include "schedule/sketch.h"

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

schedule::Options ScheduleOptions(const Job& job, const model::ImportedSubgraph& imported) {
  schedule::Options options = job.options.schedule;
  options.chain &= job.optimises;
  for (const auto& [tensor, at] : imported.variable_addresses)
    options.variable_addresses[tensor] = {at.region, at.offset};
  options.io_regions_may_coincide = imported.io_regions_coincide;
  return options;
}

ir::Graph Partitioned(const ir::Graph& primitive, const model::ImportedSubgraph& imported) {
  return passes::Partition(primitive, [&](int op) { return imported.MustKeepOrder(op); });
}

front::Leaner LeanerGraphs(std::shared_ptr<passes::Forms> forms, const model::ImportedSubgraph& imported,
                           const Context& context) {
  return [forms = std::move(forms), &imported,
          &context](const passes::Demand& demand) -> StatusOr<std::optional<ir::Graph>> {
    MARKEB_ASSIGN_OR_RETURN(std::optional<ir::Graph> graph, forms->Leaner(demand, context));
    if (graph) graph = Partitioned(*graph, imported);
    return graph;
  };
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
  MARKEB_ASSIGN_OR_RETURN(std::unique_ptr<model::Source> source,
                          job.model.Import({job.options.source, job.target, job.is_bare}, runs_on_npu, outer));
  for (size_t s = 0; s < source->subgraphs.size(); ++s)
    MARKEB_RETURN_IF_ERROR(EndStage(job, "import", s, source->subgraphs[s].graph, context));
  if (job.options.require_npu)
    MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report::OperatorList(*source).operators), "require-npu"));
  return source;
}

StatusOr<Subjects> RunPasses(const Job& job, const model::Source& source, const Context& context) {
  Subjects subjects(source.subgraphs.size());
  for (size_t s = 0; s < subjects.size(); ++s) {
    const model::ImportedSubgraph& imported = source.subgraphs[s];
    if (std::ranges::none_of(imported.graph.nodes, IsNpuWork)) continue;
    const auto forms = std::make_shared<passes::Forms>(imported.graph, job.target);
    const StatusOr<ir::Graph> primitive =
        job.optimises ? forms->Fastest(context) : passes::Legalize(imported.graph, job.target, context);
    MARKEB_RETURN_IF_ERROR(source.can_use_cpu ? primitive.status() : RequireWhole(job, source, s, primitive, context));
    MARKEB_RETURN_IF_ERROR(EndStage(job, "passes", s, *primitive, context));
    subjects[s] = {Partitioned(*primitive, imported), job.optimises ? LeanerGraphs(forms, imported, context) : nullptr,
                   ScheduleOptions(job, imported), job.options.max_block_dependency};
  }
  return subjects;
}

StatusOr<front::Choice> Schedule(const Job& job, const model::Source& source, Subjects subjects,
                                 const Context& context) {
  const auto measure = [&](const model::Compilation& compilation) { return source.Measure(compilation); };
  MARKEB_ASSIGN_OR_RETURN(front::Choice choice,
                          front::Choose(std::move(subjects), job.target, job.options.request, measure, context));
  for (size_t s = 0; s < choice.plans.size(); ++s) {
    if (choice.plans[s])
      MARKEB_RETURN_IF_ERROR(EndStage(job, "partition", s, *choice.compilation.subgraphs[s]->graph, context));
  }
  return choice;
}

Status Lower(const Job& job, front::Choice& choice, const Context& context) {
  Bytes& constants = choice.compilation.constants;
  for (size_t s = choice.plans.size(); s-- > 0;) {
    if (!choice.plans[s]) continue;
    const schedule::Plan& plan = *choice.plans[s];
    model::Executable& executable = *choice.compilation.subgraphs[s];
    if (Dumps(job, "plan")) context.Log(Severity::kDebug, schedule::ToText(*executable.graph, plan));
    const lowering::Options options = choice.ladders[s]->lowering_options();
    MARKEB_RETURN_IF_ERROR(lowering::Lower(plan, job.target.npu, options, context, executable, constants));
    if (job.options.check_hazards)
      MARKEB_RETURN_IF_ERROR(run::CheckExecutable(executable, job.target.npu, std::ssize(constants),
                                                  options.io_regions_may_coincide, context));
  }
  return OkStatus();
}

}  // namespace markeb::driver
