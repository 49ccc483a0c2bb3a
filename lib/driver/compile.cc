#include "driver/compile.h"

#include <algorithm>
#include <set>

#include "driver/stages.h"
#include "passes/passes.h"
#include "report/build.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

// One form of the model, up to its plan or its first failure.
struct Form {
  std::unique_ptr<model::Source> source;
  Graphs graphs;
  StatusOr<Schedule> schedule;
  std::vector<std::pair<Severity, std::string>> messages;  // They wait until the form is chosen.
};

Form Plan(const Job& job, Context context) {
  Form form;
  context.log = [&](Severity severity, const std::string& text) { form.messages.emplace_back(severity, text); };
  form.schedule = [&]() -> StatusOr<Schedule> {
    MARKEB_ASSIGN_OR_RETURN(form.source, Import(job, context));
    MARKEB_ASSIGN_OR_RETURN(form.graphs, RunPasses(job, *form.source, context));
    return ScheduleWithinBudget(job, *form.source, form.graphs, context);
  }();
  return form;
}

bool IsLimitedBy(int64_t budget, const Form& form) {
  if (!form.schedule.ok()) return form.schedule.status().code() == error::kOverBudget;
  const auto first = std::ranges::find_if(form.schedule->plans, [](const auto& plan) { return plan.has_value(); });
  return first != form.schedule->plans.end() && (*first)->summary.front.back().sram_bytes >= budget;
}

// The bytes over the budget, and then the cycles.
std::pair<int64_t, int64_t> Rank(int64_t budget, const Schedule& schedule) {
  int64_t cycles = 0;
  for (const std::optional<schedule::Plan>& plan : schedule.plans) cycles += plan ? plan->summary.cycles : 0;
  return {std::max<int64_t>(schedule.sram_bytes - budget, 0), cycles};
}

// Some operators have a fast form and a lean one. Under a budget that binds, only planning both tells which is faster.
Form PlanBestForm(Job job, const Context& context) {
  const schedule::Options& asked = job.options.schedule;
  const bool wants_size = asked.goal == schedule::Goal::kSize;
  const std::optional<int64_t> budget = wants_size ? asked.budget_bytes : job.target.arena_cache_size;
  job.least_memory = wants_size && !budget;
  Form first = Plan(job, context);
  if (!budget || !IsLimitedBy(*budget, first) || !first.source->has_lean_form) return first;
  job.least_memory = true;
  Form lean = Plan(job, context);
  // If neither fits, the lean one names the smaller need. Any other failure must reach the user.
  if (!first.schedule.ok() || (!lean.schedule.ok() && !IsLimitedBy(*budget, lean))) return lean;
  const bool is_better = lean.schedule.ok() && Rank(*budget, *lean.schedule) < Rank(*budget, *first.schedule);
  return std::move(is_better ? lean : first);
}

std::vector<report::Planned> TakePlanned(Schedule& schedule) {
  std::vector<report::Planned> planned(schedule.plans.size());
  for (size_t s = 0; s < planned.size(); ++s) {
    if (!schedule.plans[s]) continue;
    planned[s].summary = &schedule.plans[s]->summary;
    for (model::Stage& stage : schedule.compilation.subgraphs[s]->stages) {
      if (!stage.cpu_node.valid()) planned[s].origins.push_back(std::move(stage.origins));
    }
  }
  return planned;
}

StatusOr<Build> Finish(const Job& job, Form form, const Context& context) {
  for (const auto& [severity, text] : form.messages) context.Log(severity, text);
  MARKEB_ASSIGN_OR_RETURN(Schedule schedule, std::move(form.schedule));
  const model::Source& source = *form.source;
  MARKEB_RETURN_IF_ERROR(Lower(job, source, schedule, context));
  const std::vector<report::Planned> planned = TakePlanned(schedule);
  MARKEB_ASSIGN_OR_RETURN(model::Package package, source.MakePackage(std::move(schedule.compilation), context));

  report::Report report = {std::move(package.program), Printable(job.options.name), job.model.format, job.target};
  const schedule::Options& asked = job.options.schedule;
  report.plan = {.goal = asked.goal == schedule::Goal::kSize ? "Size" : "Performance",
                 .budget_bytes = asked.budget_bytes};
  MARKEB_RETURN_IF_ERROR(report::DescribeCompile(source, planned, context, report));
  if (report.streams.empty())
    report.warnings.push_back("NOTHING in this model runs on the NPU: " + report::WhyNothingRuns(source, report));
  report.warnings.insert(report.warnings.end(), package.warnings.begin(), package.warnings.end());
  return Build{std::move(report), std::move(package.file), package.starts_on_micro, source.has_bare_form};
}

// Each operator was tried alone, unoptimised and unchained. So only that form is known to suit the back end.
StatusOr<Build> RunPipeline(Job job, const Context& context) {
  Form form = PlanBestForm(job, context);
  const bool has_reached_back_end = !form.graphs.empty();
  StatusOr<Build> optimised = Finish(job, std::move(form), context);
  if (!has_reached_back_end || optimised.status().code() != error::kUnsupported) return optimised;
  job.optimises = false;
  StatusOr<Build> plain = Finish(job, PlanBestForm(job, context), context);
  if (plain.ok()) passes::WarnOfOptimiserFailure(optimised.status(), context);
  return plain;
}

Status AddBareForm(Job job, const Context& caller, Compiled& compiled) {
  Context context = caller;
  context.log = [&](Severity severity, const std::string& message) {
    if (severity == Severity::kWarning) caller.Log(severity, message);
  };
  job.is_bare = true;
  StatusOr<Build> bare = RunPipeline(job, context);
  if (bare.status().code() == error::kUnsupported || bare.status().code() == error::kOverBudget) {
    compiled.why_not_bare = bare.status();
    return OkStatus();
  }
  MARKEB_ASSIGN_OR_RETURN(compiled.bare, std::move(bare));
  compiled.main.report.bare_arena_bytes = compiled.bare->report.region_bytes[target::kArenaRegion];
  return OkStatus();
}

}  // namespace

StatusOr<Compiled> Compile(const model::Model& model, const Options& options, const Context& caller) {
  if (model.is_compiled)
    return InvalidModel("this model is already compiled for an Ethos-U; compile the original, or inspect this file");
  std::vector<std::string> warnings;
  std::set<std::string> said;
  Context context = caller;
  context.log = [&](Severity severity, const std::string& message) {
    if (severity != Severity::kWarning) return caller.Log(severity, message);
    // Two forms of one model have most of their warnings in common.
    if (std::string text = Printable(message); said.insert(text).second)
      caller.Log(severity, warnings.emplace_back(std::move(text)));
  };

  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved, ResolveTarget(options));
  for (const std::string& warning : resolved.warnings) context.Log(Severity::kWarning, warning);
  for (const std::string& warning : model.warnings) context.Log(Severity::kWarning, warning);

  const Job job = {model, options, resolved.target};
  Compiled compiled;
  compiled.options = options;
  MARKEB_ASSIGN_OR_RETURN(compiled.main, RunPipeline(job, context));
  if (compiled.main.has_bare_form) MARKEB_RETURN_IF_ERROR(AddBareForm(job, context, compiled));
  for (const std::string& warning : compiled.main.report.warnings) context.Log(Severity::kWarning, warning);
  compiled.main.report.warnings = std::move(warnings);
  return compiled;
}

}  // namespace markeb::driver
