#include "driver/compile.h"

#include "front/choose.h"

namespace markeb::driver {
namespace {

StatusOr<Build> RunPipeline(const Job& job, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Source> source, Import(job, /*lasting_offset=*/0, context));
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<front::Offers> offers, MakeOffers(job, *source, context));
  MARKEB_ASSIGN_OR_RETURN(front::Choice choice, front::Choose(*offers, job.options.request, context));
  lowering::ConstantPool constants;
  MARKEB_RETURN_IF_ERROR(Lower(job, *source, choice, constants, context));
  MARKEB_ASSIGN_OR_RETURN(Build build, Package(job, *source, std::move(choice), std::move(constants.bytes), context));

  // The choice went by sizes that were worked out beforehand.
  const front::Request& asked = job.options.request;
  const model::BoardUse use = build.report.Use();
  const bool fits = use.SramBytes(job.target) <= asked.board_sram_bytes.value_or(INT64_MAX) &&
                    use.flash_bytes <= asked.flash_bytes.value_or(INT64_MAX);
  if (fits || asked.allow_over_budget) return build;
  return Internal("markeb's result takes %d bytes of SRAM and %d of flash, which is over the budget",
                  use.SramBytes(job.target), use.flash_bytes);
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
  MARKEB_ASSIGN_OR_RETURN(compiled.main, RunPipeline(job, context));
  if (compiled.main.has_bare_form) MARKEB_RETURN_IF_ERROR(AddBareForm(job, context, compiled));
  for (const std::string& warning : compiled.main.report.warnings) context.Log(Severity::kWarning, warning);
  compiled.main.report.warnings = std::move(log.warnings);
  return compiled;
}

}  // namespace markeb::driver
