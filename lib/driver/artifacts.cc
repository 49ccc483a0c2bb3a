#include "driver/artifacts.h"

#include "absl/strings/str_join.h"
#include "driver/compile_report.h"
#include "emit/firmware.h"
#include "emit/raw_archive.h"
#include "report/formats.h"

namespace markeb::driver {
namespace {

std::string AsString(ByteSpan bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

ByteSpan ConstantsOf(const Program& program) {
  return program.streams.empty() ? ByteSpan() : program.streams.front().view.constants;
}

Status AnyProgram(const Program&) { return OkStatus(); }

Status SuitsTfliteMicro(const Program& program) {
  if (program.source_format != Format::kTflite) return Unsupported("it needs a TFLite source; use the raw format");
  const report::Report& report = program.report;
  // TFLite Micro passes the operator's own tensors as regions 3 and up, whatever they are.
  const bool one_each = report.inputs.size() == 1 && report.outputs.size() == 1 && report.variables.empty();
  if (program.options.schedule.separate_io_regions && !one_each) {
    return Unsupported(
        "with separate-io-regions, TFLite Micro can run only a model of one input, one output and no "
        "state; use the raw format");
  }
  return OkStatus();
}

Status NeedsNoInterpreter(const Program& program) {
  const report::Report& report = program.report;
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
};

constexpr Artifact kArtifacts[] = {
    {"model.tflite", SuitsTfliteMicro, [](const Program& p) -> Content { return AsString(p.file); }},
    {"model.npz", NeedsNoInterpreter, [](const Program& p) { return emit::WriteRawArchive(RawOf(p)); }},
    {"constants.bin", AnyProgram, [](const Program& p) -> Content { return AsString(ConstantsOf(p)); }},
    {"report.json", AnyProgram, FromReport<report::ToJson>},
    {"report.html", AnyProgram, FromReport<report::ToHtml>},
    {"summary.csv", AnyProgram, FromReport<report::ToSummaryCsv>},
    {"layers.csv", AnyProgram, FromReport<report::ToLayerCsv>},
    {"debug.xml", AnyProgram, FromReport<report::ToDebugDatabase>},
    {"commands.txt", AnyProgram, [](const Program& p) -> Content { return Disassembly(p.streams); }},
    {"micro.h", SuitsTfliteMicro, FromReport<emit::MicroHeader>},
    {"micro.cc", SuitsTfliteMicro,
     [](const Program& p) -> Content { return emit::MicroSource(p.report, p.file, p.options.linker_section); }},
    {"bare.h", NeedsNoInterpreter, FromReport<emit::BareHeader>},
    {"bare.c", NeedsNoInterpreter,
     [](const Program& p) -> Content {
       return emit::BareSource(p.report, p.streams.front().view.payload, ConstantsOf(p), p.options.linker_section);
     }},
};

}  // namespace

StatusOr<std::string> MakeArtifact(const Program& program, const std::string& name) {
  std::vector<std::string> names;
  for (const Artifact& artifact : kArtifacts) {
    names.emplace_back(artifact.name);
    if (name != artifact.name) continue;
    MARKEB_RETURN_IF_ERROR(WithContext(artifact.check(program), "cannot make %s", name));
    return artifact.make(program);
  }
  return InvalidArgument("there is no artifact '%s'; there are %s", name, absl::StrJoin(names, ", "));
}

}  // namespace markeb::driver
