// The fastest way through all the kernels within a given SRAM. A group's memory depends on nothing but the group, so
// this is a shortest path over the cut points.
#pragma once

#include <vector>

#include "schedule/group_cost.h"

namespace markeb::schedule {

struct Group {
  Candidate candidate;
  GroupCost cost;
  int64_t prefetched_cycles = 0;  // Of its loads, what is expected to be done before it starts.
};

struct Route {
  std::vector<Group> groups;
  int64_t sram_bytes = 0;  // At its fullest, weight buffers included.
  int64_t cycles = 0;
};

// Where no candidate fits `limit_bytes`, takes the leanest, up to Candidates::smallest_bytes. The cycles assume that
// weights are prefetched into whatever is free of `capacity_bytes`.
StatusOr<Route> FindRoute(const Setting& setting, const Candidates& candidates, KernelCosts& kernel_costs,
                          GroupCosts& costs, int64_t limit_bytes, int64_t capacity_bytes, const Context& context);

}  // namespace markeb::schedule
