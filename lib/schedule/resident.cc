#include "schedule/resident.h"

#include <algorithm>
#include <map>
#include <utility>

namespace markeb::schedule {
namespace {

using ResidentPlaces = std::map<BlobId, Address>;

// The other blobs keep their addresses, so a load may fall into several.
void AddRestOfLoad(const Plan& plan, const Load& load, const ResidentPlaces& resident, std::vector<Step>& steps) {
  Address to = load.to;
  bool is_open = false;
  for (const BlobId blob : load.blobs) {
    if (resident.contains(blob)) {
      is_open = false;
    } else {
      if (!std::exchange(is_open, true)) steps.emplace_back(Load{{}, to, load.kernel});
      std::get<Load>(steps.back()).blobs.push_back(blob);
    }
    to.offset += std::ssize(plan.blob(blob).bytes);
  }
}

std::vector<Step> ReadingResident(const Plan& plan, std::vector<Step> given, const ResidentPlaces& resident) {
  std::vector<Step> steps;
  for (Step& step : given) {
    if (const auto* load = std::get_if<Load>(&step)) {
      AddRestOfLoad(plan, *load, resident, steps);
      continue;
    }
    if (auto* compute = std::get_if<Compute>(&step)) {
      for (BlobUse* use : {&compute->weights, &compute->scales}) {
        if (const auto place = resident.find(use->blob); place != resident.end()) use->loaded = place->second;
      }
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace

std::vector<BlobUser> BlobUsers(const Plan& plan) {
  std::vector<BlobUser> users;
  std::vector<bool> is_listed(plan.blobs.size());
  for (const std::vector<Step>& steps : plan.steps) {
    for (const Step& step : steps) {
      const auto* compute = std::get_if<Compute>(&step);
      if (compute == nullptr) continue;
      for (const BlobId blob : {compute->weights.blob, compute->scales.blob}) {
        if (!blob.valid() || is_listed[blob.index]) continue;
        is_listed[blob.index] = true;
        users.push_back({blob, compute->kernel});
      }
    }
  }
  return users;
}

Draft WithResidentWeights(Draft draft, const std::vector<BlobUser>& resident, int64_t floor_bytes) {
  if (resident.empty()) return draft;
  Plan& plan = draft.plan;
  ResidentPlaces places;
  for (const BlobUser& user : resident) places[user.blob] = {};
  std::erase_if(draft.loaded, [&](const LoadedWeights& weights) { return places.contains(weights.blob); });
  draft.MeasureRegions();

  const int region = draft.arrangement.residence->sram_region();
  plan.Include(region, floor_bytes);
  Address at{region, RoundUp(region == target::kFastRegion ? plan.fast_bytes : plan.arena_bytes, target::kAlignment)};
  plan.resident = Load{{}, at, resident.front().kernel};
  for (const auto& [blob, kernel] : resident) {
    const Range bytes{at.offset, at.offset + std::ssize(plan.blob(blob).bytes)};
    plan.resident->blobs.push_back(blob);
    draft.loaded.push_back({blob, kernel, bytes, {0, std::ssize(plan.graph->kernels)}});
    places[blob] = at;
    at.offset = bytes.end;
  }
  plan.Include(region, at.offset);
  for (std::vector<Step>& steps : plan.steps) steps = ReadingResident(plan, std::move(steps), places);
  return draft;
}

}  // namespace markeb::schedule
