#include "schedule/search/peak.h"

#include <algorithm>
#include <limits>

#include "schedule/tuning.h"

namespace markeb::schedule {

int64_t SmallestBytes(std::span<const Candidate> candidates, const Residence& residence) {
  std::vector<int64_t> until(residence.liveness.end() + 1, kUnlimitedBytes);
  until[0] = residence.SramAcross(0);
  for (const Candidate& candidate : candidates) {
    int64_t& best = until[candidate.kernels.end];
    best = std::min(best, std::max(until[candidate.kernels.begin], candidate.sram_bytes));
  }
  return RoundUp(until.back(), target::kAlignment);
}

// The leanest route is the one that keeps a high power of the bytes lowest, over all the kernels.
std::vector<bool> NearPeak(std::span<const Candidate> candidates, const Residence& residence) {
  struct Arrival {
    double pressure = std::numeric_limits<double>::infinity();
    const Candidate* by = nullptr;
  };
  const int64_t smallest_bytes = SmallestBytes(candidates, residence);
  std::vector<Arrival> arrivals(residence.liveness.end() + 1);
  arrivals[0].pressure = 0;
  for (const Candidate& candidate : candidates) {
    const double square = static_cast<double>(candidate.sram_bytes) * static_cast<double>(candidate.sram_bytes);
    const double pressure =
        arrivals[candidate.kernels.begin].pressure + square * square * static_cast<double>(candidate.kernels.size());
    Arrival& best = arrivals[candidate.kernels.end];
    if (candidate.sram_bytes <= smallest_bytes && pressure < best.pressure) best = {pressure, &candidate};
  }
  std::vector<bool> near_peak(residence.liveness.end());
  for (const Candidate* group = arrivals.back().by; group != nullptr; group = arrivals[group->kernels.begin].by) {
    if (group->sram_bytes * 100 >= smallest_bytes * tuning::kNearPeakPercent)
      std::fill(near_peak.begin() + group->kernels.begin, near_peak.begin() + group->kernels.end, true);
  }
  return near_peak;
}

std::vector<Range> LongStretches(const Residence& residence, int64_t below_bytes) {
  const Liveness& liveness = residence.liveness;
  const auto ends_bytes = [&](Range kernels) {
    return std::max(residence.BytesAcross(kernels.begin), residence.BytesAcross(kernels.end));
  };
  std::vector<Range> found;
  std::vector<Time> starts;  // Less is alive across each than across any point since.
  for (Time end = 1; end <= liveness.end(); ++end) {
    if (liveness.EarliestInCascade(end - 1) == end - 1) starts = {end - 1};
    for (; !starts.empty(); starts.pop_back()) {
      const Range kernels{starts.back(), end};
      if (kernels.size() > tuning::kLongestCascade && ends_bytes(kernels) < below_bytes) found.push_back(kernels);
      if (residence.BytesAcross(kernels.begin) < residence.BytesAcross(end)) break;
    }
    starts.push_back(end);
  }
  std::ranges::stable_sort(found, {}, ends_bytes);
  return found;
}

}  // namespace markeb::schedule
