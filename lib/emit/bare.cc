// C99 for Arm's core driver.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "emit/bare_layout.h"
#include "emit/c_text.h"
#include "emit/firmware.h"

namespace markeb::emit {
namespace {

// An older driver with fast memory reads three bases whatever their count.
int BaseCount(const report::Report& report) {
  return std::max(BareRegions(report).back().number, target::kFastRegion) + 1;
}

const char* StateParameter(const report::Report& report) {
  return report.region_bytes[target::kPersistentRegion] > 0 ? "state" : "arena";
}

std::string ResetSignature(const report::Report& report) {
  return absl::StrCat("void @name_reset(void* ", StateParameter(report), ")");
}

std::string LoadSignature(const report::Report& report) {
  return "int @name_load(struct ethosu_driver* driver" + RegionList(report, "void* ") + ")";
}

std::string InvokeSignature(const report::Report& report) {
  return absl::StrCat("int @name_invoke", report.bands ? "_band" : "", "(struct ethosu_driver* driver",
                      RegionList(report, "void* "), report.bands ? ", int band)" : ")");
}

std::string PrepareSignature(const report::Report& report) {
  return absl::StrCat("int @name_prepare(struct @name_job* job", RegionList(report, "void* "),
                      report.bands ? ", int band)" : ")");
}

std::string RegionMacro(const BareRegion& region, int64_t bytes, const target::Target& target) {
  return Define(region.macro, safe::StrFormat("%d /* Region %d, in %s. */", target::WholeLines(bytes), region.number,
                                              MemoryOf(target, region.number)));
}

constexpr char kLoadNote[] =
    R"(/* Copies the resident weights into SRAM, and returns the driver's result. Call it before the first inference, and again
 * if that memory has lost its content or has moved. Until it has succeeded, an inference returns -1. */
)";

constexpr char kInvokeNote[] =
    R"(/* Runs one inference and returns the driver's result, which is 0 on success. First write each input at its offset;
 * %s The %s must keep its content between calls if the model has state. */
)";

constexpr char kBandNote[] =
    R"(/* Takes one band of the image, and returns the driver's result, which is 0 on success. First write the band's rows at
 * BAND_OFFSET, and before band 0 any other input at its offset. Call it for each band in order; after the last, the
 * outputs are there. Meanwhile nothing else may use the arena or the fast memory. A band out of turn, or after a failed
 * one or another model of this file, returns -1; band 0 always starts afresh. */
)";

constexpr char kAsyncNote[] = R"(
/* The same in two halves, with the CPU free between them. @name_start takes a job after the driver, and then the other
 * arguments. The job must last until @name_wait has returned, and until then the CPU must not write the memory that was
 * passed. Both give 0 on success. They are macros, so that only firmware that uses them needs those driver calls: include
 * ethosu_driver.h, and give `job` no side effect. */
#define @name_start(driver, job, ...)                                                            \
  (@name_prepare((job), __VA_ARGS__) != 0                                                        \
       ? -1                                                                                      \
       : @name_started((job), ethosu_invoke_async((driver), (job)->commands, (job)->command_bytes, \
                                                  (job)->bases, (job)->sizes, %1$d, NULL)))
#define @name_wait(driver) @name_ended(ethosu_wait((driver), 1))
struct @name_job {
  const void* commands;
  int command_bytes;
  uint64_t bases[%1$d];
  size_t sizes[%1$d];
};
/* For those macros. */
%2$s;
int @name_started(const struct @name_job* job, int result);
int @name_ended(int result);
)";

std::string Declarations(const report::Report& report) {
  std::string text;
  for (const BareRegion& region : BareRegions(report)) {
    if (!region.IsShared()) text += RegionMacro(region, report.region_bytes[region.number], *report.target);
  }
  absl::StrAppend(&text, InterfaceMacros(report, true),
                  "\n/* Sets the model's state, if it has any, to its start. Call it before the first inference. */\n",
                  ResetSignature(report), ";\n\n");
  if (report.plan->wants_resident_weights) absl::StrAppend(&text, kLoadNote, LoadSignature(report), ";\n\n");
  text += report.bands
              ? kBandNote
              : safe::StrFormat(kInvokeNote,
                                report.notes.keeps_inputs ? "the run leaves it as it is." : "the run may destroy it.",
                                StateParameter(report));
  return absl::StrCat(text, InvokeSignature(report), ";\n",
                      safe::StrFormat(kAsyncNote, BaseCount(report), PrepareSignature(report)));
}

std::string ResetDefinition(const report::Report& report, const std::string& section) {
  std::string arrays;
  std::string body = report.variables.empty() ? "  (void)arena;\n" : "";
  for (const model::Tensor& variable : report.variables) {
    const Bytes initial = variable.InitialBytes();
    std::string value = std::to_string(initial.front());
    if (std::ranges::count(initial, initial.front()) < std::ssize(initial)) {
      const std::string array = absl::StrCat("@name_start_", variable.offset);
      arrays += ByteArray("static const uint8_t " + array + "[]", initial, section);
      value = safe::StrFormat("%s[i - %d]", array, variable.offset);
    }
    safe::StrAppendFormat(&body, "  for (size_t i = %d; i < %d; ++i) ((uint8_t*)%s)[i] = %s;\n", variable.offset,
                          variable.offset + variable.ByteSize(), StateParameter(report), value);
  }
  return absl::StrCat(arrays, ResetSignature(report), " {\n", body, "}\n");
}

// An older driver takes a null base for all of memory. So a region that is unused, and whose pointer may be null,
// repeats the arena's first line.
std::string FillBody(const report::Report& report) {
  std::vector<std::string> bases(BaseCount(report), "arena");
  std::vector<std::string> sizes(bases.size(), "@WHOLE_ALIGNMENT");
  bases[0] = "@whole_constants";
  sizes[0] = "sizeof @whole_constants";
  std::string text;
  for (const BareRegion& region : BareRegions(report)) {
    if (report.region_bytes[region.number] == 0) {
      absl::StrAppend(&text, "  (void)", region.parameter, ";\n");
      continue;
    }
    bases[region.number] = region.parameter;
    sizes[region.number] = absl::StrCat(region.IsShared() ? "@WHOLE_" : "@NAME_", region.macro);
  }
  for (size_t i = 0; i < bases.size(); ++i)
    safe::StrAppendFormat(&text, "  job->bases[%1$d] = (uintptr_t)%2$s;\n  job->sizes[%1$d] = %3$s;\n", i, bases[i],
                          sizes[i]);
  return text;
}

constexpr char kLastJob[] =
    R"(/* The last job that the driver took, unless it failed. A band must follow the one before it. */
static const void* @whole_last_commands;
static uint64_t @whole_last_arena;

)";

constexpr char kNotingResults[] = R"(int @name_started(const struct @name_job* job, int result) {
  if (result != 0) return result;
  @whole_last_commands = job->commands;
  @whole_last_arena = job->bases[1];
  return 0;
}

int @name_ended(int result) {
  if (result != 0) @whole_last_commands = NULL;
  return result;
}

)";

constexpr char kPassingResults[] = R"(int @name_started(const struct @name_job* job, int result) {
  (void)job;
  return result;
}

int @name_ended(int result) { return result; }

)";

constexpr char kBandChecks[] = R"(  if (band < 0 || band >= @NAME_BAND_COUNT) return -1;
  if (band > 0 && (@whole_last_arena == 0 || @whole_last_arena == (uintptr_t)arena) &&
      @whole_last_commands != @name_commands + @name_streams[band - 1][0])
    return -1;
)";

std::string RunJob(const report::Report& report) {
  return safe::StrFormat(
      "@name_ended(@name_started(&job,\n      ethosu_invoke_v3(driver, job.commands, job.command_bytes, job.bases, "
      "job.sizes, %d, NULL)))",
      BaseCount(report));
}

std::string LoadDefinition(const report::Report& report) {
  if (!report.plan->wants_resident_weights) return "";
  if (!report.resident) {
    std::string unused;
    for (const BareRegion& region : BareRegions(report)) absl::StrAppend(&unused, ", (void)", region.parameter);
    return absl::StrCat("/* No weights are resident. */\n", LoadSignature(report), " {\n  (void)driver", unused,
                        ";\n  return 0;\n}\n\n");
  }
  constexpr char kTemplate[] = R"(static int @name_is_loaded;

%s {
  struct @name_job job;
  int result;
  @name_fill(&job%s, %d);
  result = %s;
  @name_is_loaded = result == 0;
  return result;
}

)";
  return safe::StrFormat(kTemplate, LoadSignature(report), RegionList(report, ""), report.streams.size(),
                         RunJob(report));
}

std::string Definitions(const report::Report& report, const CommandArray& commands, bool notes_last_job,
                        const std::string& section) {
  constexpr char kStart[] = R"(/* Each stream's offset and size. */
static const uint32_t @name_streams[][2] = {%s};

static void @name_fill(struct @name_job* job%s, int stream) {
  job->commands = @name_commands + @name_streams[stream][0];
  job->command_bytes = (int)@name_streams[stream][1];
%s}

%s
)";
  constexpr char kEnd[] = R"(%s {
%s  @name_fill(job%s, %s);
  return 0;
}

%s {
  struct @name_job job;
  if (@name_prepare(&job%s%s) != 0) return -1;
  return %s;
}
)";
  std::vector<std::string> places;
  for (const Range& place : commands.places) places.push_back(safe::StrFormat("{%d, %d}", place.begin, place.size()));
  const std::string arguments = RegionList(report, "");
  const std::string checks =
      absl::StrCat(report.bands ? kBandChecks : "", report.resident ? "  if (!@name_is_loaded) return -1;\n" : "");
  return absl::StrCat(
      safe::StrFormat(kStart, absl::StrJoin(places, ", "), RegionList(report, "void* "), FillBody(report),
                      ResetDefinition(report, section)),
      notes_last_job ? kNotingResults : kPassingResults, LoadDefinition(report),
      safe::StrFormat(kEnd, PrepareSignature(report), checks, arguments, report.bands ? "band" : "0",
                      InvokeSignature(report), arguments, report.bands ? ", band" : "", RunJob(report)));
}

}  // namespace

std::string BareHeader(const report::Linked& linked) {
  const report::Report& first = *linked.models.front();
  const bool is_alone = linked.name == first.name;
  std::string text = Banner(linked.name, *first.target) + R"(#ifndef @NAME_BARE_H_
#define @NAME_BARE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ethosu_driver;

)" + CacheNotes();
  text += is_alone ? "/* The memory that the functions below take. */\n"
                   : "/* The memory in which the models take turns. Of it, only state, kept tensors and resident "
                     "weights outlast\n * another model's inference. */\n";
  for (const BareRegion& region : BareRegions(first)) {
    const int64_t bytes = region.number == target::kArenaRegion ? linked.use.arena_bytes : linked.use.fast_bytes;
    if (region.IsShared()) text += RegionMacro(region, bytes, *first.target);
  }
  text = Named(linked.name, text);
  for (const report::Report* report : linked.models) {
    const std::string title = is_alone ? "" : "\n/* ---- " + Quoted(report->name) + " ---- */\n";
    text += Named(linked.name, report->name, title + Declarations(*report));
  }
  return text + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

StatusOr<std::string> BareSource(const report::Linked& linked, const std::string& constants_section,
                                 std::span<const std::string> commands_sections, bool keeps_cop2) {
  const report::Report& first = *linked.models.front();
  std::string text = Named(linked.name, Banner(linked.name, *first.target) +
                                            "#include \"@name_bare.h\"\n\n#include \"ethosu_driver.h\"\n\n");
  const int64_t constant_bytes = target::WholeLines(std::ssize(first.constants));
  text += ByteArray(Named(linked.name, safe::StrFormat("static const uint8_t @name_constants[%d]", constant_bytes)),
                    first.constants, constants_section);
  const bool has_bands =
      std::ranges::any_of(linked.models, [](const report::Report* model) { return model->bands.has_value(); });
  if (has_bands) text += Named(linked.name, kLastJob);
  for (size_t m = 0; m < linked.models.size(); ++m) {
    const report::Report* report = linked.models[m];
    MARKEB_ASSIGN_OR_RETURN(const CommandArray commands, GatherCommands(*report, keeps_cop2));
    absl::StrAppend(
        &text, m == 0 ? "" : "\n",
        ByteArray(Named(report->name, "static const uint8_t @name_commands[]"), commands.bytes, commands_sections[m]),
        Named(linked.name, report->name, Definitions(*report, commands, has_bands, constants_section)));
  }
  return text;
}

}  // namespace markeb::emit
