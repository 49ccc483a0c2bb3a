#include "driver/artifacts.h"

#include "absl/strings/str_join.h"
#include "driver/formats.h"
#include "emit/firmware.h"
#include "report/build.h"
#include "report/formats.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

Status Always(const Compiled&) { return OkStatus(); }
Status HasFile(const Compiled& compiled) { return compiled.main.file.status(); }
Status StartsOnMicro(const Compiled& compiled) { return compiled.main.starts_on_micro; }

Status NeedsNoInterpreter(const Compiled& compiled) {
  const report::Report& report = compiled.WithoutInterpreter();
  MARKEB_RETURN_IF_ERROR(compiled.why_not_bare);
  MARKEB_RETURN_IF_ERROR(
      WithContext(RefuseCpuOperators(report.operators), "it needs a model that is wholly on the NPU"));
  if (report.streams.size() != 1 || report.streams.front().subgraph != 0)
    return Unsupported("it needs exactly one command stream, and this model has %d", report.streams.size());
  for (const std::vector<model::Tensor>* tensors : {&report.inputs, &report.outputs}) {
    for (const model::Tensor& tensor : *tensors) {
      if (tensor.region != model::kNoRegion) continue;
      return Unsupported("tensor '%s' has no place in the NPU's memory; remove it from the model", tensor.name);
    }
  }
  return OkStatus();
}

using Content = StatusOr<std::string>;

template <std::string (*kFormat)(const report::Report&)>
Content FromReport(const Compiled& compiled) {
  return kFormat(compiled.main.report);
}

struct Artifact {
  const char* name;
  Status (*check)(const Compiled&);
  Content (*make)(const Compiled&);
};

constexpr Artifact kArtifacts[] = {
    {"model.tflite", HasFile, [](const Compiled& c) -> Content { return std::string(TextOf(*c.main.file)); }},
    {"model.npz", NeedsNoInterpreter, [](const Compiled& c) { return WriteArchive(c.WithoutInterpreter()); }},
    {"constants.bin", Always,
     [](const Compiled& c) -> Content { return std::string(TextOf(c.WithoutInterpreter().constants)); }},
    {"report.json", Always, FromReport<report::ToJson>},
    {"report.html", Always, FromReport<report::ToHtml>},
    {"summary.csv", Always, FromReport<report::ToSummaryCsv>},
    {"layers.csv", Always, FromReport<report::ToLayerCsv>},
    {"debug.xml", Always, FromReport<report::ToDebugDatabase>},
    {"commands.txt", Always, [](const Compiled& c) -> Content { return report::Disassembly(c.main.report.streams); }},
    {"micro.h", StartsOnMicro, FromReport<emit::MicroHeader>},
    {"micro.cc", StartsOnMicro,
     [](const Compiled& c) -> Content {
       return emit::MicroSource(c.main.report, *c.main.file, c.options.linker_section);
     }},
    {"bare.h", NeedsNoInterpreter,
     [](const Compiled& c) -> Content { return emit::BareHeader(c.WithoutInterpreter()); }},
    {"bare.c", NeedsNoInterpreter,
     [](const Compiled& c) -> Content { return emit::BareSource(c.WithoutInterpreter(), c.options.linker_section); }},
};

}  // namespace

StatusOr<std::string> MakeArtifact(const Compiled& compiled, const std::string& name) {
  std::vector<std::string> names;
  for (const Artifact& artifact : kArtifacts) {
    names.emplace_back(artifact.name);
    if (name != artifact.name) continue;
    MARKEB_RETURN_IF_ERROR(WithContext(artifact.check(compiled), "cannot make %s", name));
    return artifact.make(compiled);
  }
  return InvalidArgument("there is no artifact '%s'; there are %s", name, absl::StrJoin(names, ", "));
}

}  // namespace markeb::driver
