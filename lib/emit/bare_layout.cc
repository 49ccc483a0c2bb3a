#include "emit/bare_layout.h"

#include "absl/strings/str_cat.h"

namespace markeb::emit {

std::vector<BareRegion> BareRegions(const report::Report& report) {
  std::vector<BareRegion> regions = {{target::kArenaRegion, "arena", "ARENA_BYTES"},
                                     {target::kFastRegion, "fast", "FAST_BYTES"},
                                     {target::kInputRegion, "inputs", "INPUT_REGION_BYTES"},
                                     {target::kOutputRegion, "outputs", "OUTPUT_REGION_BYTES"},
                                     {target::kPersistentRegion, "state", "STATE_BYTES"}};
  // The signature follows the options, not the plan: a fast region that is not used this time keeps its parameter.
  const bool separate = report.region_bytes[target::kOutputRegion] > 0;
  std::erase_if(regions, [&](const BareRegion& region) {
    if (region.number == target::kFastRegion) return !report.target->HasFastRegion();
    if (region.number == target::kPersistentRegion) return report.region_bytes[region.number] == 0;
    return region.number > target::kFastRegion && !separate;
  });
  return regions;
}

std::string RegionList(const report::Report& report, const char* prefix) {
  std::string text;
  for (const BareRegion& region : BareRegions(report)) absl::StrAppend(&text, ", ", prefix, region.parameter);
  return text;
}

StatusOr<CommandArray> GatherCommands(const report::Report& report, bool keeps_cop2) {
  CommandArray array;
  for (const model::Stream& stream : report.AllStreams()) {
    MARKEB_ASSIGN_OR_RETURN(const Bytes payload,
                            isa::WritePayload(*stream.payload.npu, stream.payload.stream,
                                              keeps_cop2 ? stream.payload.options : isa::PayloadOptions()));
    array.bytes.resize(target::WholeLines(std::ssize(array.bytes)));
    array.places.push_back({std::ssize(array.bytes), std::ssize(array.bytes) + std::ssize(payload)});
    array.bytes.insert(array.bytes.end(), payload.begin(), payload.end());
  }
  return array;
}

}  // namespace markeb::emit
