#include "driver/compile.h"

#include <algorithm>
#include <set>

#include "driver/build.h"
#include "driver/compile_report.h"
#include "driver/source.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

// The target holds the budget, whether the option or the .ini file gave it. Under Size the file's is only a ceiling,
// since a budget asks for the fastest plan that fits.
schedule::Options WithBudget(const Options& options, const target::Target& target) {
  schedule::Options result = options.schedule;
  if (result.goal == schedule::Goal::kPerformance) result.budget_bytes = target.arena_cache_size;
  return result;
}

// The back end knows only what it places, and under Size it is not told the .ini file's size. Tensors left to the
// run-time come out of the same budget.
StatusOr<Program> BuildWithinBudget(const Request& request, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(Program program, Build(request, context));
  const std::optional<int64_t> budget = request.target->arena_cache_size;
  if (!budget || program.report.SramBytes() <= *budget) return program;
  const int64_t unplanned =
      request.target->HasFastRegion() ? 0 : program.report.unplanned_bytes - program.report.state_bytes;
  // Then the back end was allowed over the budget, and has said so.
  if (unplanned == 0 && request.schedule.budget_bytes) return program;

  Request tighter = request;
  tighter.schedule.budget_bytes = budget;
  tighter.schedule.beside_arena_bytes = unplanned;
  tighter.schedule.allow_over_budget = true;
  Context silent = context;
  silent.log = nullptr;
  MARKEB_ASSIGN_OR_RETURN(program, Build(tighter, silent));
  if (program.report.SramBytes() <= *budget) return program;
  std::string failure = safe::StrFormat(
      "no plan fits in %d bytes%s; the smallest needs %d", *budget,
      request.options->schedule.budget_bytes ? "" : ", the memory mode's arena_cache_size", program.report.SramBytes());
  if (unplanned > 0) {
    safe::StrAppendFormat(&failure, ", of which %d are CPU operators' tensors that the run-time places",
                          program.report.unplanned_bytes - program.report.state_bytes);
  }
  if (!request.schedule.allow_over_budget) return OverBudget("%s", failure);
  context.Log(Severity::kWarning, failure);
  return program;
}

// A build whose messages wait until it is chosen.
class Attempt {
 public:
  Attempt(const Request& request, Context context) : budget_bytes_(*request.schedule.budget_bytes) {
    context.log = [this](Severity severity, const std::string& text) { messages_.emplace_back(severity, text); };
    result_ = BuildWithinBudget(request, context);
  }

  bool IsLimitedByBudget() const {
    if (!result_.ok()) return result_.status().code() == error::kOverBudget;
    const std::vector<schedule::FrontPoint>& front = result_->report.plan->front;
    return !front.empty() && front.back().sram_bytes >= budget_bytes_;
  }

  // A failure for any reason but the budget must reach the user.
  bool IsBetterThan(const Attempt& other) const {
    if (!result_.ok()) return !other.result_.ok() || !IsLimitedByBudget();
    return !other.result_.ok() || Rank() < other.Rank();
  }

  StatusOr<Program> Choose(const Context& context) && {
    for (const auto& [severity, text] : messages_) context.Log(severity, text);
    return std::move(result_);
  }

 private:
  std::pair<int64_t, int64_t> Rank() const {
    return {std::max(result_->report.SramBytes(), budget_bytes_), result_->report.Cycles()};
  }

  int64_t budget_bytes_;
  std::vector<std::pair<Severity, std::string>> messages_;
  StatusOr<Program> result_;
};

// Some operators have a fast form and a lean one. Under a budget that binds, only planning both tells which is faster.
StatusOr<Program> BuildBestForm(Request request, const Context& context) {
  request.least_memory = request.schedule.goal == schedule::Goal::kSize && !request.schedule.budget_bytes;
  if (!request.schedule.budget_bytes || !HasLeanerForm(*request.source)) return BuildWithinBudget(request, context);
  Attempt fast(request, context);
  if (!fast.IsLimitedByBudget()) return std::move(fast).Choose(context);
  request.least_memory = true;
  Attempt lean(request, context);
  return std::move(lean.IsBetterThan(fast) ? lean : fast).Choose(context);
}

// Firmware without an interpreter has one arena and resets it itself, so its state needs no other form.
Status AddBareForm(Request request, const Model& stateful, const Context& caller, Program& program) {
  Context context = caller;
  context.log = [&](Severity severity, const std::string& message) {
    if (severity == Severity::kWarning) caller.Log(severity, message);
  };
  request.source = &stateful;
  request.state = {StateForm::kInArena};
  request.keeps_resources = false;
  StatusOr<Program> bare = BuildBestForm(request, context);
  const absl::StatusCode code = bare.status().code();
  if (bare.ok()) {
    program.bare = std::make_shared<const Program>(*std::move(bare));
    program.report.bare_arena_bytes = program.bare->report.region_bytes[target::kArenaRegion];
  } else if (code == error::kUnsupported || code == error::kOverBudget) {
    program.why_not_bare = bare.status();
  } else {
    return bare.status();
  }
  return OkStatus();
}

}  // namespace

StatusOr<Program> Compile(const Model& source, const Options& options, const Context& caller) {
  if (source.compiled) {
    return InvalidModel("this model is already compiled for an Ethos-U; compile the original, or inspect this file");
  }
  std::vector<std::string> warnings;
  std::set<std::string> said;
  Context context = caller;
  context.log = [&](Severity severity, const std::string& message) {
    if (severity != Severity::kWarning) return caller.Log(severity, message);
    // Two forms of one model have most of their warnings in common.
    if (std::string text = report::Printable(message); said.insert(text).second)
      caller.Log(severity, warnings.emplace_back(std::move(text)));
  };

  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved, ResolveTarget(options));
  for (const std::string& warning : resolved.warnings) context.Log(Severity::kWarning, warning);
  for (const std::string& warning : source.tflite.warnings) context.Log(Severity::kWarning, warning);
  if (source.format == Format::kTosa && !options.ignored_operators.empty()) {
    context.Log(Severity::kWarning, "ignore-ops has no effect: a TOSA model has no CPU to leave operators on");
  }

  Request request = {.source = &source,
                     .options = &options,
                     .target = &resolved.target,
                     .schedule = WithBudget(options, resolved.target),
                     .state = ChooseStateForm(options, resolved.target)};
  MARKEB_ASSIGN_OR_RETURN(const std::optional<Model> stateful, WithStateOnNpu(request, context));
  request.keeps_resources = stateful && !request.state.cpu_reason.empty();
  if (stateful && !request.keeps_resources) request.source = &*stateful;
  MARKEB_ASSIGN_OR_RETURN(Program program, BuildBestForm(request, context));

  const bool moves_variables = request.state.form != StateForm::kInArena && HasVariables(*request.source);
  if (request.keeps_resources || moves_variables) {
    MARKEB_RETURN_IF_ERROR(AddBareForm(request, stateful ? *stateful : source, context, program));
  }
  for (const std::string& warning : ClosingWarnings(source, program)) context.Log(Severity::kWarning, warning);
  program.report.warnings = std::move(warnings);
  return program;
}

}  // namespace markeb::driver
