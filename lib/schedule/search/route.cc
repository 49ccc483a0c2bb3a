#include "schedule/search/route.h"

#include <algorithm>
#include <utility>

#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

// Sums the groups' cycles. The time that the flash has to spare in one group loads weights for later ones, as far as
// free SRAM can hold them.
void AddUp(const Analysis& analysis, int64_t capacity_bytes, int64_t peak_bytes, Route& route) {
  const KernelCosts& costs = analysis.costs;
  int64_t loaded_ahead = 0;  // In cycles of the flash, as is the room.
  int64_t resident_room = costs.FetchCycles(capacity_bytes - peak_bytes);
  std::vector<bool> resident(costs.filters().size());
  for (const Group& group : route.groups) {
    const GroupCost& cost = group.cost;
    const FilterId filter = group.nest.slide ? FilterId{} : costs.FilterOf(KernelAt(group.nest.kernels.begin));
    const bool shared = filter.valid() && costs.filter(filter).users > 1;
    int64_t early = cost.loadable_cycles;
    if (!shared || !resident[filter.index]) {
      early = std::min(loaded_ahead, early);
      loaded_ahead -= early;
      // A filter that is used again stays in SRAM, if there is room above the peak.
      if (shared && route.tactic.deep_prefetch && cost.loadable_cycles <= resident_room) {
        resident_room -= cost.loadable_cycles;
        resident[filter.index] = true;
      }
    }
    route.cycles += cost.Cycles(early);
    route.command_bytes += cost.command_bytes;

    if (!route.tactic.deep_prefetch) loaded_ahead = 0;
    loaded_ahead += cost.Cycles(early) - (cost.flash_cycles - early);
    // Gaps in time and address are never used to the full.
    const int64_t free_bytes =
        (capacity_bytes - group.sram_bytes - cost.buffers.each_bytes) * tuning::kFilledQuarters / 4;
    loaded_ahead = std::min(loaded_ahead, costs.FetchCycles(std::max<int64_t>(0, free_bytes)));
    if (analysis.graph->kernels[group.nest.kernels.begin].engine == packing::Engine::kCpu) loaded_ahead = 0;
  }
}

}  // namespace

StatusOr<Route> FindRoute(Estimator& estimator, int64_t limit_bytes, int64_t capacity_bytes, const Context& context,
                          Tactic tactic) {
  tactic.deep_prefetch &= estimator.residence.analysis.options.deep_prefetch;
  struct Arrival {
    std::pair<int64_t, int64_t> price;  // Bytes over the limit, then the score.
    CandidateId by;
  };
  const std::vector<Candidate>& candidates = estimator.candidates.all;
  const auto spare = [&](CandidateId id) {
    return std::max<int64_t>(0, limit_bytes - candidates[id.index].sram_bytes);
  };
  const int64_t most_bytes = std::max(limit_bytes, estimator.candidates.landmarks.smallest_bytes);
  std::vector<std::optional<Arrival>> arrivals(estimator.residence.liveness.end() + 1);
  arrivals[0].emplace();
  for (CandidateId id{0}; id.index < std::ssize(candidates); ++id.index) {
    if (id.index % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5));
    const Candidate& candidate = candidates[id.index];
    if (!arrivals[candidate.kernels.begin] || candidate.sram_bytes > most_bytes) continue;
    if (candidate.pointless_from_bytes <= limit_bytes) continue;
    auto price = arrivals[candidate.kernels.begin]->price;
    price.first += std::max<int64_t>(0, candidate.sram_bytes - limit_bytes) * candidate.kernels.size();
    std::optional<Arrival>& best = arrivals[candidate.kernels.end];
    if (best && best->price <= price) continue;
    const GroupCost cost = estimator.Evaluate(id, spare(id), tactic);
    price.second += Score(cost, spare(id), tactic) + cost.command_bytes * tactic.command_price;
    if (!tactic.cascades && candidate.striping.valid()) price.second += cost.Cycles(0);
    if (!best || price < best->price) best = {price, id};
  }
  if (!arrivals.back()) return Internal("the search found no way through the kernels");

  Route route{tactic};
  int64_t peak_bytes = estimator.residence.SramAcross(0);
  for (Time end = std::ssize(arrivals) - 1; end > 0; end = route.groups.back().nest.kernels.begin) {
    Group& group = route.groups.emplace_back();
    estimator.Evaluate(arrivals[end]->by, spare(arrivals[end]->by), tactic, &group);
    peak_bytes = std::max(peak_bytes, group.sram_bytes + group.cost.buffers.bytes());
  }
  std::reverse(route.groups.begin(), route.groups.end());
  AddUp(estimator.residence.analysis, capacity_bytes, peak_bytes, route);
  return route;
}

}  // namespace markeb::schedule
