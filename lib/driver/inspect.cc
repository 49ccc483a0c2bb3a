#include "driver/inspect.h"

#include "report/build.h"
#include "report/formats.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

// Another compiler's file does not say which memory mode it is for, but whether it has a fast region rules some out.
StatusOr<target::ResolvedTarget> GuessTarget(Options options, const target::Npu& npu, bool has_fast_region) {
  const bool is_unnamed = options.memory_mode.empty() && options.files.empty();
  // Asked for by name, the default draws no warning, which is for a compile.
  if (is_unnamed) options.memory_mode = "internal-default";
  MARKEB_ASSIGN_OR_RETURN(target::ResolvedTarget resolved, ResolveTarget(options, &npu));
  if (resolved.target.HasFastRegion() == has_fast_region) return resolved;
  if (is_unnamed) {
    options.memory_mode = has_fast_region ? "Dedicated_Sram" : "Shared_Sram";
    if (StatusOr<target::ResolvedTarget> other = ResolveTarget(options, &npu); other.ok()) return other;
  }
  if (has_fast_region) {
    resolved.warnings.push_back("the file uses dedicated SRAM, which the memory mode " + resolved.target.memory_mode +
                                " lacks, so the estimate is for the wrong memory");
  }
  return resolved;
}

Status AddTarget(const Options& options, report::Report& report) {
  const target::Npu& npu = *report.streams.front().payload.npu;
  for (const model::Stream& stream : report.streams) {
    if (stream.payload.npu != &npu)
      return InvalidModel("the file has streams for both %s and %s", npu.name, stream.payload.npu->name);
  }
  const std::optional<target::Target> recorded = report.notes.TargetFor(npu);
  const bool is_named = !options.system_config.empty() || !options.memory_mode.empty() || !options.files.empty();
  if (recorded && !is_named) {
    report.target = recorded;
    if (options.request.budget_bytes) report.target->arena_cache_size = options.request.budget_bytes;
    return OkStatus();
  }
  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved,
                          GuessTarget(options, npu, report.region_bytes[target::kFastRegion] > 0));
  report.target = resolved.target;
  report.target_is_assumed = !recorded || !recorded->HasSameMemories(resolved.target);
  report.warnings.insert(report.warnings.end(), resolved.warnings.begin(), resolved.warnings.end());
  return OkStatus();
}

}  // namespace

StatusOr<std::string> Inspect(const model::Model& model, const Options& options, const std::string& topic,
                              const Context& context) {
  if (topic != "report.json" && topic != "report.html" && topic != "commands.txt")
    return InvalidArgument("the topic '%s' is not report.json, report.html or commands.txt", topic);
  MARKEB_ASSIGN_OR_RETURN(model::Program program, model.ReadProgram());
  if (topic == "commands.txt") return report::Disassembly(program.streams);

  report::Report report = {std::move(program), Printable(options.name), model.format};
  report.file_bytes = std::ssize(*model.file);
  report.warnings = model.warnings;
  if (!report.streams.empty()) MARKEB_RETURN_IF_ERROR(AddTarget(options, report));
  MARKEB_RETURN_IF_ERROR(report::DescribeFile(model, context, report));
  for (std::string& warning : report.warnings) {
    warning = Printable(warning);
    context.Log(Severity::kWarning, warning);
  }
  return topic == "report.html" ? report::ToHtml(report) : report::ToJson(report);
}

}  // namespace markeb::driver
