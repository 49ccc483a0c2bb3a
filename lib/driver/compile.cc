#include "driver/compile.h"

#include <algorithm>
#include <set>

#include "driver/stages.h"
#include "passes/passes.h"
#include "report/build.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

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

StatusOr<Build> RunBackEnd(const Job& job, const model::Source& source, Subjects subjects, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(front::Choice choice, Schedule(job, source, std::move(subjects), context));
  MARKEB_RETURN_IF_ERROR(Lower(job, choice, context));
  const std::vector<report::Planned> planned = TakePlanned(choice);
  MARKEB_ASSIGN_OR_RETURN(model::Package package, source.MakePackage(std::move(choice.compilation), context));

  report::Report report = {std::move(package.program), Printable(job.options.name), job.model.format, job.target};
  const front::Request& asked = job.options.request;
  report.plan = {.goal = asked.goal == front::Goal::kSize ? "Size" : "Performance", .budget_bytes = asked.budget_bytes};
  if (std::ranges::any_of(planned, &report::Planned::summary)) report.plan->front = std::move(choice.front);
  report.plan->worthwhile_budget = choice.worthwhile_budget;
  MARKEB_RETURN_IF_ERROR(report::DescribeCompile(source, planned, context, report));
  if (report.streams.empty())
    report.warnings.push_back("NOTHING in this model runs on the NPU: " + report::WhyNothingRuns(source, report));
  report.warnings.insert(report.warnings.end(), package.warnings.begin(), package.warnings.end());
  return Build{std::move(report), std::move(package.file), package.starts_on_micro, source.has_bare_form};
}

StatusOr<Build> RunPipeline(Job job, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Source> source, Import(job, context));
  MARKEB_ASSIGN_OR_RETURN(Subjects subjects, RunPasses(job, *source, context));
  StatusOr<Build> optimised = RunBackEnd(job, *source, std::move(subjects), context);
  if (optimised.status().code() != error::kUnsupported) return optimised;
  // Each operator was tried alone, unoptimised and unchained. So only that form is known to suit the back end.
  job.optimises = false;
  MARKEB_ASSIGN_OR_RETURN(subjects, RunPasses(job, *source, context));
  StatusOr<Build> plain = RunBackEnd(job, *source, std::move(subjects), context);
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
