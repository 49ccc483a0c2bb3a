#include "driver/artifacts.h"

#include "absl/strings/str_join.h"
#include "driver/formats.h"
#include "driver/selftest.h"
#include "emit/firmware.h"
#include "report/build.h"
#include "report/formats.h"
#include "report/text.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

Status Always(const Compiled&) { return OkStatus(); }
Status HasFile(const Compiled& compiled) { return compiled.main.file.status(); }
Status StartsOnMicro(const Compiled& compiled) { return compiled.main.starts_on_micro; }

using Content = StatusOr<std::string>;

template <std::string (*kFormat)(const report::Report&)>
Content FromReport(const Compiled& compiled) {
  return kFormat(compiled.main.report);
}

report::Linked Alone(const Compiled& compiled) {
  const report::Report& report = compiled.WithoutInterpreter();
  return {report.name, {&report}, report.BareUse()};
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
     [](const Compiled& c) -> Content { return emit::MicroSource(c.main.report, *c.main.file, c.options.sections); }},
    {"bare.h", NeedsNoInterpreter, [](const Compiled& c) -> Content { return emit::BareHeader(Alone(c)); }},
    {"bare.c", NeedsNoInterpreter,
     [](const Compiled& c) -> Content {
       const emit::Sections& sections = c.options.sections;
       return emit::BareSource(Alone(c), sections.constants, {&sections.commands, 1}, c.options.asks_for_cop2);
     }},
    {"micro_selftest.h", StartsOnMicro, MicroSelfTestHeader},
    {"micro_selftest.cc", StartsOnMicro, MicroSelfTestSource},
    {"bare_selftest.h", NeedsNoInterpreter, BareSelfTestHeader},
    {"bare_selftest.c", NeedsNoInterpreter, BareSelfTestSource},
};

}  // namespace

Status NeedsNoInterpreter(const Compiled& compiled) {
  const report::Report& report = compiled.WithoutInterpreter();
  MARKEB_RETURN_IF_ERROR(compiled.why_not_bare);
  MARKEB_RETURN_IF_ERROR(
      WithContext(RefuseCpuOperators(report.operators), "it needs a model that is wholly on the NPU"));
  if ((report.streams.size() != 1 && !report.bands) || report.streams.front().subgraph != 0)
    return Unsupported("it needs exactly one command stream, and this model has %d", report.streams.size());
  for (const std::vector<model::Tensor>* tensors : {&report.inputs, &report.outputs}) {
    for (const model::Tensor& tensor : *tensors) {
      if (tensor.region != model::kNoRegion) continue;
      return Unsupported("tensor '%s' has no place in the NPU's memory; remove it from the model", tensor.name);
    }
  }
  return OkStatus();
}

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

StatusOr<std::string> MakeArtifact(const Linked& linked, const std::string& name) {
  const report::Linked& report = linked.report;
  const Options& options = linked.options;
  const bool is_bare = options.source.no_interpreter;
  if (name == "report.json") return report::ToJson(report);
  if (is_bare && name == "bare.h") return emit::BareHeader(report);
  if (is_bare && name == "bare.c") {
    std::vector<std::string> sections;
    for (const Compiled& part : linked.parts) sections.push_back(part.options.sections.commands);
    return emit::BareSource(report, options.sections.constants, sections, /*keeps_cop2=*/true);
  }
  if (!is_bare && name == "micro.h") return emit::MicroHeader(report, linked.files);
  if (!is_bare && name == "micro.cc") return emit::MicroSource(report, linked.files, options.sections);
  for (const Compiled& part : linked.parts) {
    const std::string prefix = report::Identifier(part.options.name) + "/";
    if (!name.starts_with(prefix)) continue;
    const std::string own = name.substr(prefix.size());
    // A model's own C would size the arena for it alone.
    if (!own.starts_with("bare") && !own.starts_with("micro")) return MakeArtifact(part, own);
  }
  return InvalidArgument(
      "linked models have no artifact '%s'; there are report.json, %s, and each model's own, as in %s/report.json",
      name, is_bare ? "bare.h, bare.c" : "micro.h, micro.cc", report::Identifier(report.models.front()->name));
}

}  // namespace markeb::driver
