#include "driver/stages.h"

#include <algorithm>

#include "driver/jobs.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "lowering/executable.h"
#include "model/lasting.h"
#include "model/refusal.h"
#include "passes/lean/forms.h"
#include "passes/passes.h"
#include "report/build.h"
#include "run/check.h"
#include "schedule/plan_text.h"
#include "schedule/sketch.h"
#include "support/text.h"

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

schedule::Options ScheduleOptions(const Job& job, const model::ImportedSubgraph& imported, bool optimises) {
  schedule::Options options = job.options.schedule;
  options.chain &= optimises;
  if (const std::optional<int64_t> rows = job.options.source.input_rows)
    options.bands = BandsOf(imported, *rows).value();
  for (const auto& [tensor, at] : imported.fixed_addresses) options.fixed_addresses[tensor] = {at.region, at.offset};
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

// An entry for each subgraph, which is empty if nothing of that runs on the NPU.
using Subjects = std::vector<std::optional<front::Subject>>;

StatusOr<Subjects> RunPasses(const Job& job, const model::Source& source, bool optimises, const Context& context) {
  Subjects subjects(source.subgraphs.size());
  for (size_t s = 0; s < subjects.size(); ++s) {
    const model::ImportedSubgraph& imported = source.subgraphs[s];
    if (!imported.HasNpuWork()) continue;
    const auto forms = std::make_shared<passes::Forms>(imported.graph, job.target);
    const StatusOr<ir::Graph> primitive =
        optimises ? forms->Fastest(context) : passes::Legalize(imported.graph, job.target, context);
    MARKEB_RETURN_IF_ERROR(source.can_use_cpu ? primitive.status() : RequireWhole(job, source, s, primitive, context));
    MARKEB_RETURN_IF_ERROR(EndStage(job, "passes", s, *primitive, context));
    subjects[s] = {Partitioned(*primitive, imported), optimises ? LeanerGraphs(forms, imported, context) : nullptr,
                   ScheduleOptions(job, imported, optimises), job.options.lowering};
    subjects[s]->lowering.io_regions_may_coincide = imported.io_regions_coincide;
  }
  return subjects;
}

std::vector<report::Planned> TakePlanned(front::Choice& choice) {
  std::vector<report::Planned> planned(choice.plans.size());
  for (size_t s = 0; s < planned.size(); ++s) {
    if (!choice.plans[s]) continue;
    planned[s].summary = &choice.plans[s]->summary;
    for (model::Stage& stage : choice.compilation.subgraphs[s]->stages) {
      if (!stage.cpu_node.valid()) planned[s].origins.push_back(std::move(stage.origins));
    }
  }
  return planned;
}

}  // namespace

WarningLog::WarningLog(const Context& caller, std::string prefix) : context(caller) {
  context.log = [this, &caller, prefix = std::move(prefix)](Severity severity, const std::string& message) {
    if (severity != Severity::kWarning) return caller.Log(severity, message);
    // Two forms of one model have most of their warnings in common.
    if (std::string text = Printable(message); said_.insert(text).second)
      caller.Log(severity, prefix + warnings.emplace_back(std::move(text)));
  };
}

StatusOr<target::Target> Prepare(const model::Model& model, const Options& options, const Context& context) {
  if (model.format == "pte") {
    return InvalidModel(
        "this is an ExecuTorch program, which is compiled already; inspect or run it, or give markeb the TOSA file "
        "that "
        "it was made from");
  }
  if (model.is_compiled)
    return InvalidModel("this model is already compiled for an Ethos-U; compile the original, or inspect this file");
  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved, ResolveTarget(options));
  for (const std::string& warning : resolved.warnings) context.Log(Severity::kWarning, warning);
  for (const std::string& warning : model.warnings) context.Log(Severity::kWarning, warning);
  if (options.source.resident_weights && resolved.target.IsInSram(target::kConstantRegion)) {
    return InvalidConfig(
        "resident-weights: in the memory mode %s all weights are in SRAM already; leave the option out",
        resolved.target.memory_mode);
  }
  return resolved.target;
}

StatusOr<std::unique_ptr<model::Source>> Import(const Job& job, int64_t lasting_offset, const Context& context) {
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
      job.model.Import({job.options.source, job.target, job.is_bare, job.keeps_loops}, runs_on_npu, outer));
  for (size_t s = 0; s < source->subgraphs.size(); ++s)
    MARKEB_RETURN_IF_ERROR(EndStage(job, "import", s, source->subgraphs[s].graph, context));
  if (job.options.require_npu)
    MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report::OperatorList(*source).operators), "require-npu"));
  MARKEB_ASSIGN_OR_RETURN(source->lasting_bytes,
                          PlaceLastingTensors(*source, lasting_offset, job.options.schedule.cpu_tensor_alignment));
  MARKEB_RETURN_IF_ERROR(CheckJobOptions(*source));
  return source;
}

StatusOr<std::unique_ptr<front::Offers>> MakeOffers(const Job& job, const model::Source& source,
                                                    const Context& context) {
  auto offers = std::make_unique<front::Offers>(
      job.target, [&source](const model::Compilation& compilation) { return source.Measure(compilation); },
      source.lasting_bytes);
  MARKEB_ASSIGN_OR_RETURN(Subjects subjects, RunPasses(job, source, /*optimises=*/true, context));
  const Status optimised = offers->Build(std::move(subjects), context);
  if (optimised.ok()) return offers;
  if (optimised.code() != error::kUnsupported) return optimised;
  // Each operator was tried alone, unoptimised and unchained. So only that form is known to suit the back end.
  MARKEB_ASSIGN_OR_RETURN(subjects, RunPasses(job, source, /*optimises=*/false, context));
  MARKEB_RETURN_IF_ERROR(offers->Build(std::move(subjects), context));
  passes::WarnOfOptimiserFailure(optimised, context);
  return offers;
}

Status Lower(const Job& job, const model::Source& source, front::Choice& choice, lowering::ConstantPool& constants,
             const Context& context) {
  for (size_t s = choice.plans.size(); s-- > 0;) {
    if (!choice.plans[s]) continue;
    const schedule::Plan& plan = *choice.plans[s];
    model::Executable& executable = *choice.compilation.subgraphs[s];
    MARKEB_RETURN_IF_ERROR(EndStage(job, "partition", s, *executable.graph, context));
    if (Dumps(job, "plan")) context.Log(Severity::kDebug, schedule::ToText(*executable.graph, plan));
    MARKEB_RETURN_IF_ERROR(CheckJobs(source, plan, context));
    const lowering::Options options = choice.ladders[s]->lowering_options();
    MARKEB_RETURN_IF_ERROR(lowering::Lower(plan, job.target.npu, options, context, executable, constants));
    if (job.options.check_hazards)
      MARKEB_RETURN_IF_ERROR(run::CheckExecutable(executable, job.target.npu, std::ssize(constants.bytes),
                                                  options.io_regions_may_coincide, context));
  }
  return OkStatus();
}

StatusOr<Build> Package(const Job& job, const model::Source& source, front::Choice choice, Bytes constants,
                        const Context& context) {
  const std::vector<report::Planned> planned = TakePlanned(choice);
  choice.compilation.constants = std::move(constants);
  MARKEB_ASSIGN_OR_RETURN(model::Package package, source.MakePackage(std::move(choice.compilation), context));

  report::Report report = {std::move(package.program), Printable(job.options.name), job.model.format, job.target};
  const front::Request& asked = job.options.request;
  report.plan = {.goal = asked.goal == front::Goal::kSize ? "Size" : "Performance",
                 .budget_bytes = asked.budget_bytes,
                 .flash_budget_bytes = asked.flash_bytes,
                 .has_arena_budget = asked.arena_bytes.has_value(),
                 .wants_resident_weights = asked.resident_weights};
  for (const std::optional<int64_t>& budget : {asked.budget_bytes, asked.board_sram_bytes, asked.arena_bytes}) {
    std::optional<int64_t>& least = report.plan->least_budget_bytes;
    if (budget && (!least || *budget < *least)) least = budget;
  }
  if (std::ranges::any_of(planned, &report::Planned::summary)) report.plan->front = std::move(choice.front);
  report.plan->worthwhile_budget = choice.worthwhile_budget;
  MARKEB_RETURN_IF_ERROR(report::DescribeCompile(source, planned, context, report));
  if (std::ranges::none_of(planned, &report::Planned::summary))
    report.warnings.push_back("NOTHING in this model runs on the NPU: " + report::WhyNothingRuns(source, report));
  report.warnings.insert(report.warnings.end(), package.warnings.begin(), package.warnings.end());
  return Build{std::move(report), std::move(package.file), package.starts_on_micro, source.has_bare_form};
}

}  // namespace markeb::driver
