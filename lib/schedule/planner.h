// One packing of a graph with one choice of what stays in SRAM, and all that the search has learnt about it.
#pragma once

#include <memory>

#include "schedule/arrangement.h"

namespace markeb::schedule {

// What the planners of one packing share.
struct Packing {
  Packing(packing::PackedGraph packed, const target::Target& target, const Options& options)
      : graph(std::make_shared<const packing::PackedGraph>(std::move(packed))),
        maps(*graph),
        costs(*graph, target, options) {}

  std::shared_ptr<const packing::PackedGraph> graph;
  RowMaps maps;
  KernelCosts costs;
};

// Its parts refer to each other, so it stays where it is made.
struct Planner {
  Planner(std::shared_ptr<Packing> shared, const target::Target& target, const Options& options, int64_t spill_above)
      : packing(std::move(shared)), setting(*packing->graph, target, options, spill_above) {}
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  Status Prepare(int64_t most_bytes, const Context& context) {
    MARKEB_ASSIGN_OR_RETURN(candidates, FindCandidates(setting, packing->maps, most_bytes, context));
    costs.emplace(setting, candidates, packing->costs);
    return OkStatus();
  }

  StatusOr<Route> RouteWithin(int64_t limit_bytes, int64_t capacity_bytes, const Context& context) {
    return FindRoute(setting, candidates, packing->costs, *costs, limit_bytes, capacity_bytes, context);
  }

  std::shared_ptr<Packing> packing;
  Setting setting;
  Candidates candidates;
  std::optional<GroupCosts> costs;
};

}  // namespace markeb::schedule
