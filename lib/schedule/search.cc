#include "schedule/search.h"

#include <algorithm>
#include <utility>

namespace markeb::schedule {
namespace {

// Treats the flash's spare time as a fluid that collects in free SRAM, and that later groups draw on.
void AddUpCycles(const Setting& setting, KernelCosts& costs, int64_t capacity_bytes, Route& route) {
  int64_t credit = 0;
  int64_t resident_room = costs.FetchCycles(capacity_bytes - route.sram_bytes);
  std::vector<bool> resident(costs.filters().size());
  for (Group& group : route.groups) {
    const GroupCost& cost = group.cost;
    int64_t early = std::min(credit, cost.loadable_cycles);
    credit -= early;
    const int filter = group.candidate.trial < 0 ? costs.FilterIndex(group.candidate.last) : -1;
    if (filter >= 0 && costs.filters()[filter].users > 1 && setting.options.deep_prefetch) {
      if (resident[filter]) {
        credit += std::exchange(early, cost.loadable_cycles);
      } else if (cost.loadable_cycles <= resident_room) {
        resident_room -= cost.loadable_cycles;
        resident[filter] = true;
      }
    }
    group.prefetched_cycles = early;
    const int64_t flash = cost.flash_cycles - early;
    const int64_t cycles = std::max(cost.busy_cycles + std::max<int64_t>(0, cost.exposed_cycles - early), flash);
    route.cycles += cycles;
    // Gaps in time and address are never used to the full.
    const int64_t free_bytes =
        (capacity_bytes - group.candidate.sram_bytes - cost.buffer_bytes / std::max(1, cost.buffer_count)) * 3 / 4;
    if (!setting.options.deep_prefetch) credit = 0;
    credit = std::clamp<int64_t>(credit + cycles - flash, 0, costs.FetchCycles(std::max<int64_t>(0, free_bytes)));
    if (setting.graph.kernels[group.candidate.last].engine == packing::Engine::kCpu) credit = 0;
  }
}

}  // namespace

StatusOr<Route> FindRoute(const Setting& setting, const Candidates& candidates, KernelCosts& kernel_costs,
                          GroupCosts& costs, int64_t limit_bytes, int64_t capacity_bytes, const Context& context) {
  struct Arrival {
    std::pair<int64_t, int64_t> price;  // Bytes over the limit, then the score.
    size_t candidate = 0;
  };
  const auto spare = [&](const Candidate& candidate) {
    return std::max<int64_t>(0, limit_bytes - candidate.sram_bytes);
  };
  const int64_t most_bytes = std::max(limit_bytes, candidates.smallest_bytes);
  std::vector<std::optional<Arrival>> arrivals(setting.kernel_count() + 1);
  arrivals[0].emplace();
  for (size_t index = 0; index < candidates.all.size(); ++index) {
    if (index % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5));
    const Candidate& candidate = candidates.all[index];
    if (!arrivals[candidate.first] || candidate.sram_bytes > most_bytes) continue;
    if (candidate.pointless_from_bytes <= limit_bytes) continue;
    auto price = arrivals[candidate.first]->price;
    price.first += std::max<int64_t>(0, candidate.sram_bytes - limit_bytes) * (candidate.last - candidate.first + 1);
    std::optional<Arrival>& best = arrivals[candidate.last + 1];
    if (best && best->price <= price) continue;
    price.second += GroupCosts::Score(costs.Evaluate(index, spare(candidate)), spare(candidate));
    if (!best || price < best->price) best = {price, index};
  }
  if (!arrivals.back()) return Internal("the search found no way through the kernels");

  Route route{.sram_bytes = setting.SramAcross(0)};
  for (int end = setting.kernel_count(); end > 0; end = route.groups.back().candidate.first) {
    const Candidate& candidate = candidates.all[arrivals[end]->candidate];
    route.groups.push_back({candidate, costs.Evaluate(arrivals[end]->candidate, spare(candidate))});
    route.sram_bytes = std::max(route.sram_bytes, candidate.sram_bytes + route.groups.back().cost.buffer_bytes);
  }
  std::reverse(route.groups.begin(), route.groups.end());
  AddUpCycles(setting, kernel_costs, capacity_bytes, route);
  return route;
}

}  // namespace markeb::schedule
