#include "driver/selftest.h"

#include "driver/formats.h"
#include "emit/selftest/selftest.h"

namespace markeb::driver {
namespace {

StatusOr<selftest::Forms> FormsOf(const report::Report& report) {
  if (report.streams.empty()) return Unsupported("nothing in this model runs on the NPU, so it has no self-test");
  if (report.is_bare && report.region_bytes[target::kPersistentRegion] > 0)
    return Unsupported("a self-test needs the state in the arena; compile without separate-persistent-region");
  std::vector<ByteSpan> streams;
  for (const model::Stream& stream : report.AllStreams()) streams.push_back(stream.payload.stream);
  return selftest::MakeForms(report.target->npu, streams);
}

StatusOr<selftest::Script> ScriptOf(const Compiled& compiled, const report::Report& report, const model::Model& file) {
  MARKEB_ASSIGN_OR_RETURN(selftest::Forms forms, FormsOf(report));
  const Options& options = compiled.options;
  StatusOr<selftest::Script> script = selftest::Record({*compiled.source,
                                                        file,
                                                        {.litert_rounding = options.verify.run.litert_rounding},
                                                        !options.source.force_symmetric_int_weights},
                                                       std::move(forms));
  MARKEB_RETURN_IF_ERROR(WithContext(script.status(), "cannot make a self-test"));
  return script;
}

}  // namespace

StatusOr<std::string> BareSelfTestHeader(const Compiled& compiled) {
  MARKEB_ASSIGN_OR_RETURN(const selftest::Forms forms, FormsOf(compiled.WithoutInterpreter()));
  return emit::BareSelfTestHeader(compiled.WithoutInterpreter(), forms);
}

StatusOr<std::string> BareSelfTestSource(const Compiled& compiled) {
  const report::Report& report = compiled.WithoutInterpreter();
  MARKEB_ASSIGN_OR_RETURN(const std::string archive, WriteArchive(report));
  MARKEB_ASSIGN_OR_RETURN(const model::Entry file, LoadModel(Bytes(archive.begin(), archive.end())));
  MARKEB_ASSIGN_OR_RETURN(const selftest::Script script, ScriptOf(compiled, report, *file.model));
  return emit::BareSelfTestSource(report, script, compiled.options.sections.commands, compiled.options.asks_for_cop2);
}

StatusOr<std::string> MicroSelfTestHeader(const Compiled& compiled) {
  MARKEB_ASSIGN_OR_RETURN(const selftest::Forms forms, FormsOf(compiled.main.report));
  return emit::MicroSelfTestHeader(compiled.main.report, forms);
}

StatusOr<std::string> MicroSelfTestSource(const Compiled& compiled) {
  MARKEB_ASSIGN_OR_RETURN(const model::Entry file, LoadModel(*compiled.main.file));
  MARKEB_ASSIGN_OR_RETURN(const selftest::Script script, ScriptOf(compiled, compiled.main.report, *file.model));
  return emit::MicroSelfTestSource(compiled.main.report, script, *file.model, compiled.options.sections.model);
}

}  // namespace markeb::driver
