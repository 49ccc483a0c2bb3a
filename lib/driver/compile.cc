#include "driver/compile.h"

#include "front/choose.h"

namespace markeb::driver {
namespace {

bool Fits(const Job& job, const report::Report& report) {
  const front::Request& asked = job.options.request;
  const model::BoardUse use = report.Use();
  return use.SramBytes(job.target) <= asked.board_sram_bytes.value_or(INT64_MAX) &&
         use.flash_bytes <= asked.flash_bytes.value_or(INT64_MAX);
}

StatusOr<Build> Finish(const Job& job, const model::Source& source, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<front::Offers> offers, MakeOffers(job, source, context));
  MARKEB_ASSIGN_OR_RETURN(front::Choice choice, front::Choose(*offers, job.options.request, context));
  lowering::ConstantPool constants;
  MARKEB_RETURN_IF_ERROR(Lower(job, source, choice, constants, context));
  MARKEB_ASSIGN_OR_RETURN(Build build, Package(job, source, std::move(choice), std::move(constants.bytes), context));
  // The choice went by sizes that were worked out beforehand.
  if (Fits(job, build.report) || job.options.request.allow_over_budget) return build;
  const model::BoardUse use = build.report.Use();
  return Internal("markeb's result takes %d bytes of SRAM and %d of flash, which is over the budget",
                  use.SramBytes(job.target), use.flash_bytes);
}

StatusOr<Build> RunPipeline(const Job& job, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Source> source, Import(job, /*lasting_offset=*/0, context));
  return Finish(job, *source, context);
}

// One way to compile a model with loops. What it logs is kept until it has been chosen.
struct LoopForm {
  StatusOr<Build> build;
  std::vector<std::pair<Severity, std::string>> messages;

  Context Recording(Context context) {
    context.log = [this](Severity severity, const std::string& text) { messages.emplace_back(severity, text); };
    return context;
  }
};

// Of the NPU and the CPU together, with each subgraph counted as often as it runs.
front::Cost WholeCost(const Job& job, const report::Report& report, const std::map<int, int64_t>& runs) {
  const auto times = [&](int subgraph) { return runs.contains(subgraph) ? runs.at(subgraph) : 1; };
  const model::BoardUse use = report.Use();
  front::Cost cost = {.sram_bytes = use.SramBytes(job.target)};
  cost.flash_bytes = use.flash_bytes;
  for (const report::Segment& segment : report.segments)
    cost.cycles += times(segment.subgraph) * (segment.cycles + model::kJobCpuCycles);
  for (const report::Operator& op : report.operators) cost.cycles += times(op.subgraph) * op.cpu_cycles;
  return cost;
}

bool PrefersLoops(const Job& job, const StatusOr<Build>& unrolled, const StatusOr<Build>& looping,
                  const std::map<int, int64_t>& runs) {
  if (!unrolled.ok() && !looping.ok()) {
    const std::optional<Remedy> remedies[] = {RemedyOf(unrolled.status()), RemedyOf(looping.status())};
    return remedies[1] &&
           (!remedies[0] || (remedies[0]->option == remedies[1]->option && remedies[1]->needed < remedies[0]->needed));
  }
  if (!unrolled.ok() || !looping.ok()) return looping.ok();
  // A file that cannot start is of no use at any price.
  if (unrolled->starts_on_micro.ok() != looping->starts_on_micro.ok()) return looping->starts_on_micro.ok();
  if (Fits(job, unrolled->report) != Fits(job, looping->report)) return Fits(job, looping->report);
  const front::Cost costs[] = {WholeCost(job, unrolled->report, {}), WholeCost(job, looping->report, runs)};
  return front::PickForm(costs, job.options.request, job.target) == 1;
}

// Unrolling saves the CPU's time and the run-time's memory, and costs flash.
StatusOr<Build> CompileCheapestForm(Job job, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Source> source, Import(job, /*lasting_offset=*/0, context));
  if (source->loop_runs.empty() || job.options.source.no_interpreter || job.options.require_npu)
    return Finish(job, *source, context);
  LoopForm forms[2];
  forms[0].build = Finish(job, *source, forms[0].Recording(context));
  job.keeps_loops = true;
  for (LoopForm& form : forms) {
    if (&form != forms) form.build = RunPipeline(job, form.Recording(context));
    if (form.build.status().code() == error::kCancelled || form.build.status().code() == error::kInternal)
      return form.build.status();
  }
  LoopForm& chosen = forms[PrefersLoops(job, forms[0].build, forms[1].build, source->loop_runs) ? 1 : 0];
  for (const auto& [severity, text] : chosen.messages) context.Log(severity, text);
  return std::move(chosen.build);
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

StatusOr<Compiled> Compile(std::shared_ptr<const model::Model> model, const Options& options, const Context& caller) {
  WarningLog log(caller, "");
  const Context& context = log.context;
  MARKEB_ASSIGN_OR_RETURN(const target::Target target, Prepare(*model, options, context));
  const Job job = {*model, options, target};
  Compiled compiled;
  compiled.options = options;
  compiled.source = std::move(model);
  MARKEB_ASSIGN_OR_RETURN(compiled.main, CompileCheapestForm(job, context));
  if (compiled.main.has_bare_form) MARKEB_RETURN_IF_ERROR(AddBareForm(job, context, compiled));
  for (const std::string& warning : compiled.main.report.warnings) context.Log(Severity::kWarning, warning);
  compiled.main.report.warnings = std::move(log.warnings);
  return compiled;
}

}  // namespace markeb::driver
