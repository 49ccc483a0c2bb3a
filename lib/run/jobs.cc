#include "run/jobs.h"

namespace markeb::run {

sim::Environment ForBand(sim::Environment whole, int64_t band, int64_t count) {
  if (band + 1 < count) whole.outputs.clear();
  // The check does not follow bytes from job to job. The plan's check does, as does a run on noise.
  for (int region = target::kArenaRegion; band > 0 && region < target::kRegionCount; ++region) {
    if (whole.region_bytes[region] > 0) whole.inputs.push_back({region, 0, whole.region_bytes[region]});
  }
  return whole;
}

sim::Environment ForLoader(const sim::Environment& whole, const model::Resident& resident) {
  sim::Environment environment{.outputs = {{resident.region, resident.offset, resident.size_bytes}}};
  environment.region_bytes = whole.region_bytes;
  // Firmware may have written state or inputs already.
  for (int region = target::kArenaRegion; region < target::kRegionCount; ++region) {
    const int64_t end = region == resident.region ? resident.offset : whole.region_bytes[region];
    if (end > 0) environment.preserved.push_back({region, 0, end});
  }
  return environment;
}

void KeepResident(const model::Resident& resident, sim::Environment& environment) {
  environment.inputs.push_back({resident.region, resident.offset, resident.size_bytes});
  environment.preserved.push_back(environment.inputs.back());
}

}  // namespace markeb::run
