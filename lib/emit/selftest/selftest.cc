#include "emit/selftest/selftest.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "emit/bare_layout.h"
#include "emit/c_text.h"
#include "emit/selftest/tables.h"

namespace markeb::emit {
namespace {

constexpr char kInterface[] =
#include "emit/selftest/interface.h.inc"
    ;
constexpr char kEngine[] =
#include "emit/selftest/engine.c.inc"
    ;

// The longest stream that the engine makes: a conservative one, its header and three more commands.
int64_t CutStreamBytes(const selftest::Forms& forms) {
  constexpr int64_t kAddedBytes = 32 + 12;
  int64_t longest = 0;
  for (const selftest::Stream& stream : forms.streams)
    longest = std::max<int64_t>(longest, std::ssize(stream.conservative));
  return target::WholeLines(longest + kAddedBytes);
}

std::string HeaderText(const report::Report& report, const char* kind, const char* guard, int64_t work_bytes,
                       const char* declarations) {
  return Named(report.name,
               absl::StrCat(Banner(report.name, *report.target),
                            safe::StrFormat("#ifndef %1$s\n#define %1$s\n\n#include \"@name_%2$s.h\"\n\n", guard, kind),
                            kInterface, "\n", Define("SELFTEST_WORK_BYTES", work_bytes), declarations, "\n#endif\n"));
}

std::string SourceText(const report::Report& report, const std::string& includes, const std::string& tables,
                       const std::string& test) {
  return absl::StrCat(Named(report.name, Banner(report.name, *report.target) + includes),
                      absl::StrReplaceAll(kEngine, {{"#include \"interface.h\"\n", ""}}), "\n", tables,
                      Named(report.name, test));
}

// `place_of` gives the expression for an output's address.
template <typename PlaceOf>
std::string CheckAnswers(const report::Report& report, PlaceOf place_of) {
  std::string text;
  for (size_t i = 0; i < report.outputs.size(); ++i) {
    safe::StrAppendFormat(&text, "    is_right &= is_answer(&bench, n, %d, %s, known[n][%d], %s);\n", i, place_of(i),
                          report.inputs.size() + i,
                          NameOf(report.outputs[i].type) == std::string("float32") ? "true" : "false");
  }
  return text;
}

constexpr char kBareDeclarations[] = R"(
#ifdef __cplusplus
extern "C" {
#endif

/* Runs the model on known inputs, and returns a MARKEB_SELFTEST_ value. It overwrites the model's memory, so afterwards
 * reset the model and load any resident weights again. */
int @name_selftest(struct markeb_selftest* test);

#ifdef __cplusplus
}
#endif
)";

constexpr char kBareTest[] = R"(int @name_selftest(struct markeb_selftest* test) {
  struct bench bench;
  struct @name_job job;
  int status = begin_test(&bench, test, &self_test);
  if (status != MARKEB_SELFTEST_PASSED) return status;
%s  @name_reset(test->arena);
  status = @name_prepare(&job%s);
  if (status != 0) return conclude_on_refusal(&bench, status);
  bench.commands = (const uint8_t*)job.commands;
  bench.constants = (const uint8_t*)(uintptr_t)job.bases[0];
  if (!arrays_are_whole(&bench)) return conclude_on_damage(&bench);
  for (int n = 0; n < self_test.inferences; ++n) {
    bool is_right = true;
%s    if (status != 0) return conclude_on_refusal(&bench, status);
%s    if (!is_right) return diagnose(&bench);
  }
  return conclude_on_right_answers(&bench);
}
)";

constexpr char kBareLoad[] = R"(  hand_over_regions(&bench);
  status = @name_load(test->driver%s);
  if (status != 0) return conclude_on_refusal(&bench, status);
)";

constexpr char kBareBands[] = R"(    for (int band = 0; band < @NAME_BAND_COUNT && status == 0; ++band) {
      memcpy(%1$s, known_data + known[n][%2$d][0] + (size_t)band * @NAME_INPUT%2$d_BAND_BYTES,
             band + 1 < @NAME_BAND_COUNT ? @NAME_INPUT%2$d_BAND_BYTES : @NAME_INPUT%2$d_LAST_BAND_BYTES);
      hand_over_regions(&bench);
      status = @name_invoke_band(test->driver%3$s, band);
    }
)";

std::string BarePlace(const model::Tensor& tensor) {
  return safe::StrFormat("bench.regions[%d] + %d", tensor.region, tensor.offset);
}

std::string BareInference(const report::Report& report, const std::string& arguments) {
  std::string text;
  for (int i = 0; i < std::ssize(report.inputs); ++i) {
    if (report.bands && report.bands->input == i) continue;
    safe::StrAppendFormat(&text, "    memcpy(%1$s, known_data + known[n][%2$d][0], known[n][%2$d][1]);\n",
                          BarePlace(report.inputs[i]), i);
  }
  if (!report.bands)
    return text + "    hand_over_regions(&bench);\n    status = @name_invoke(test->driver" + arguments + ");\n";
  return text +
         safe::StrFormat(kBareBands, BarePlace(report.inputs[report.bands->input]), report.bands->input, arguments);
}

constexpr char kMicroDeclarations[] = R"(
namespace tflite {
class MicroInterpreter;
}

/* Runs the model on known inputs, and returns a MARKEB_SELFTEST_ value. The interpreter must have allocated its tensors
 * in test->arena, and must not have run yet. Afterwards, reset its state. */
int @name_selftest(tflite::MicroInterpreter& interpreter, struct markeb_selftest* test);
)";

constexpr char kMicroTest[] =
    R"(int @name_selftest(tflite::MicroInterpreter& interpreter, struct markeb_selftest* test) {
  struct bench bench;
  int status = begin_test(&bench, test, &self_test);
  if (status != MARKEB_SELFTEST_PASSED) return status;
  bench.commands = @name_model;
  bench.constants = @name_model + %d;
  if (!arrays_are_whole(&bench)) return conclude_on_damage(&bench);
  bench.regions[kArena] = (uint8_t*)test->arena;
  bench.regions[kFast] = test->fast != NULL ? (uint8_t*)test->fast : (uint8_t*)test->arena + %d;
%s  for (int n = 0; n < self_test.inferences; ++n) {
    bool is_right = true;
    for (int i = 0; i < @NAME_INPUT_COUNT; ++i)
      memcpy(interpreter.input(i)->data.raw, known_data + known[n][i][0], known[n][i][1]);
    hand_over(&bench, test->arena, @NAME_ARENA_BYTES);
    status = interpreter.Invoke();
    if (status != kTfLiteOk) return conclude_on_refusal(&bench, status);
%s    if (!is_right) return diagnose(&bench);
  }
  return conclude_on_right_answers(&bench);
}
)";

// The interpreter's own part of the arena must survive a diagnosis. So the regions that it places follow the streams in
// the work memory. The last entry is their end.
std::array<int64_t, target::kRegionCount + 1> WorkOffsets(const selftest::Forms& forms) {
  std::array<int64_t, target::kRegionCount + 1> offsets = {};
  offsets[target::kFirstTensorRegion] = CutStreamBytes(forms);
  for (int region = target::kFirstTensorRegion; region < target::kRegionCount; ++region)
    offsets[region + 1] = offsets[region] + target::WholeLines(forms.region_bytes[region]);
  return offsets;
}

}  // namespace

std::string BareSelfTestHeader(const report::Report& report, const selftest::Forms& forms) {
  return HeaderText(report, "bare", "@NAME_BARE_SELFTEST_H_", CutStreamBytes(forms), kBareDeclarations);
}

StatusOr<std::string> BareSelfTestSource(const report::Report& report, const selftest::Script& script,
                                         const std::string& commands_section, bool keeps_cop2) {
  MARKEB_ASSIGN_OR_RETURN(const CommandArray commands, GatherCommands(report, keeps_cop2));
  std::vector<StreamPlace> places;
  for (const Range& place : commands.places)
    places.push_back({place.begin, ByteSpan(commands.bytes).subspan(place.begin, place.size())});
  MARKEB_ASSIGN_OR_RETURN(const std::string tables,
                          SelfTestTables(report, script, places, /*has_interpreter=*/false, commands_section));
  const std::string arguments = RegionList(report, "test->");
  std::string setup;
  for (const BareRegion& region : BareRegions(report))
    safe::StrAppendFormat(&setup, "  bench.regions[%d] = (uint8_t*)test->%s;\n", region.number, region.parameter);
  if (report.resident) safe::StrAppendFormat(&setup, kBareLoad, arguments);
  return SourceText(
      report, "#include \"@name_bare_selftest.h\"\n\n", tables,
      safe::StrFormat(kBareTest, setup, arguments + (report.bands ? ", 0" : ""), BareInference(report, arguments),
                      CheckAnswers(report, [&](size_t i) { return BarePlace(report.outputs[i]); })));
}

std::string MicroSelfTestHeader(const report::Report& report, const selftest::Forms& forms) {
  return HeaderText(report, "micro", "@NAME_MICRO_SELFTEST_H_", WorkOffsets(forms).back(), kMicroDeclarations);
}

StatusOr<std::string> MicroSelfTestSource(const report::Report& report, const selftest::Script& script,
                                          const model::Model& compiled, const std::string& section) {
  MARKEB_ASSIGN_OR_RETURN(const model::Program program, compiled.ReadProgram());
  const auto offset_of = [&](ByteSpan part) { return part.empty() ? 0 : part.data() - compiled.file->data(); };
  std::vector<StreamPlace> places;
  for (const model::Stream& stream : program.streams) places.push_back({offset_of(stream.bytes), stream.bytes});
  MARKEB_ASSIGN_OR_RETURN(const std::string tables,
                          SelfTestTables(report, script, places, /*has_interpreter=*/true, section));
  const selftest::Forms& forms = script.forms;
  std::string setup;
  for (int region = target::kFirstTensorRegion; region < target::kRegionCount; ++region) {
    if (forms.region_bytes[region] == 0) continue;
    safe::StrAppendFormat(&setup, "  if (test->work != NULL) bench.regions[%d] = (uint8_t*)test->work + %d;\n", region,
                          WorkOffsets(forms)[region]);
  }
  // For a driver without fast memory it is above region 1, if the file has room for it there.
  const int64_t fast_offset =
      report.fast_fallback_bytes > 0 ? target::WholeLines(forms.region_bytes[target::kArenaRegion]) : 0;
  return SourceText(
      report, "#include \"@name_micro_selftest.h\"\n\n#include \"tensorflow/lite/micro/micro_interpreter.h\"\n\n",
      tables,
      safe::StrFormat(kMicroTest, offset_of(program.constants), fast_offset, setup, CheckAnswers(report, [](size_t i) {
                        return safe::StrFormat("interpreter.output(%d)->data.raw", i);
                      })));
}

}  // namespace markeb::emit
