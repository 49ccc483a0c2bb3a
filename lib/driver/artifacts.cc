#include "driver/artifacts.h"

#include "absl/strings/str_join.h"
#include "driver/compile_report.h"
#include "driver/micro_check.h"
#include "driver/needs.h"
#include "emit/firmware.h"
#include "emit/micro_operators.h"
#include "emit/raw_archive.h"
#include "report/formats.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

std::string AsString(ByteSpan bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

ByteSpan ConstantsOf(const Program& program) {
  return program.streams.empty() ? ByteSpan() : program.streams.front().view.constants;
}

Status AnyProgram(const Program&) { return OkStatus(); }

Status HasTfliteFile(const Program& program) {
  if (program.source_format != Format::kTflite) return Unsupported("it needs a TFLite source; use the raw format");
  if (program.options.no_interpreter && !program.report.variables.empty())
    return Unsupported("an interpreter needs the state in another form; compile without no-interpreter");
  if (program.options.cop2 || MicroPassesRegions(program.model, program.streams)) return OkStatus();
  return Unsupported(
      "with separate-io-regions, TFLite Micro can run only operators of one input, one output and no state, and Arm's "
      "Linux delegate reads only COP2; use COP2, or the raw format");
}

Status StartsOnTfliteMicro(const Program& program) {
  MARKEB_RETURN_IF_ERROR(HasTfliteFile(program));
  if (!MicroPassesRegions(program.model, program.streams))
    return Unsupported("the model needs %s", program.report.needs.front());
  const std::vector<std::string> refusals = MicroRefusals(program.model);
  if (!refusals.empty()) return Unsupported("%s", report::Printable(refusals.front()));
  // Firmware can add a custom operator to a resolver, but no built-in one.
  for (const report::RuntimeOperator& op : program.report.runtime_operators) {
    if (op.custom || !emit::ResolverMethod(op).empty()) continue;
    return Unsupported("TFLite Micro has no kernel for %s, so the model cannot start; take it out of the model",
                       op.kind);
  }
  return OkStatus();
}

Status NeedsNoInterpreter(const Program& program) {
  const report::Report& report = program.report;
  MARKEB_RETURN_IF_ERROR(program.why_not_bare);
  MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report), "it needs a model that is wholly on the NPU"));
  if (program.streams.size() != 1 || program.streams.front().subgraph != 0) {
    return Unsupported("it needs exactly one command stream, and this model has %d", program.streams.size());
  }
  for (const std::vector<report::Tensor>* tensors : {&report.inputs, &report.outputs}) {
    for (const report::Tensor& tensor : *tensors) {
      if (tensor.region != report::kNoRegion) continue;
      return Unsupported("tensor '%s' has no place in the NPU's memory; remove it from the model", tensor.name);
    }
  }
  return OkStatus();
}

emit::RawProgram RawOf(const Program& program) {
  const report::Report& report = program.report;
  return {.payload = program.streams.front().view.payload,
          .constants = ConstantsOf(program),
          .arena_bytes = report.region_bytes[target::kArenaRegion],
          .fast_bytes = report.region_bytes[target::kFastRegion],
          .inputs = report.inputs,
          .outputs = report.outputs,
          .variables = report.variables};
}

using Content = StatusOr<std::string>;

template <std::string (*kFormat)(const report::Report&)>
Content FromReport(const Program& program) {
  return kFormat(program.report);
}

struct Artifact {
  const char* name;
  Status (*check)(const Program&);
  Content (*make)(const Program&);
  bool without_interpreter = false;
};

constexpr Artifact kArtifacts[] = {
    {"model.tflite", HasTfliteFile, [](const Program& p) -> Content { return AsString(p.file); }},
    {"model.npz", NeedsNoInterpreter, [](const Program& p) { return emit::WriteRawArchive(RawOf(p)); }, true},
    {"constants.bin", AnyProgram, [](const Program& p) -> Content { return AsString(ConstantsOf(p)); }, true},
    {"report.json", AnyProgram, FromReport<report::ToJson>},
    {"report.html", AnyProgram, FromReport<report::ToHtml>},
    {"summary.csv", AnyProgram, FromReport<report::ToSummaryCsv>},
    {"layers.csv", AnyProgram, FromReport<report::ToLayerCsv>},
    {"debug.xml", AnyProgram, FromReport<report::ToDebugDatabase>},
    {"commands.txt", AnyProgram, [](const Program& p) -> Content { return Disassembly(p.streams); }},
    {"micro.h", StartsOnTfliteMicro, FromReport<emit::MicroHeader>},
    {"micro.cc", StartsOnTfliteMicro,
     [](const Program& p) -> Content { return emit::MicroSource(p.report, p.file, p.options.linker_section); }},
    {"bare.h", NeedsNoInterpreter, FromReport<emit::BareHeader>, true},
    {"bare.c", NeedsNoInterpreter,
     [](const Program& p) -> Content {
       return emit::BareSource(p.report, p.streams.front().view.payload, ConstantsOf(p), p.options.linker_section);
     },
     true},
};

}  // namespace

StatusOr<std::string> MakeArtifact(const Program& program, const std::string& name) {
  std::vector<std::string> names;
  for (const Artifact& artifact : kArtifacts) {
    names.emplace_back(artifact.name);
    if (name != artifact.name) continue;
    const Program& form = artifact.without_interpreter ? program.WithoutInterpreter() : program;
    MARKEB_RETURN_IF_ERROR(WithContext(artifact.check(form), "cannot make %s", name));
    return artifact.make(form);
  }
  return InvalidArgument("there is no artifact '%s'; there are %s", name, absl::StrJoin(names, ", "));
}

}  // namespace markeb::driver
