// The fastest way through all the kernels within a given SRAM. A group's memory depends on nothing but the group, so
// this is a shortest path over the points between kernels:
//
//   0 --k0: 60 KB--> 1 --k1: 90 KB--> 2 --k2: 40 KB--> 3      within 90 KB, the upper path is the faster
//   0 ------k0 and k1 slide: 50 KB--> 2                       within 50 KB, only the lower one is open
#pragma once

#include "schedule/search/estimate.h"

namespace markeb::schedule {

// Where no candidate fits `limit_bytes`, takes the leanest, up to Landmarks::smallest_bytes. The cycles assume that
// weights are prefetched into whatever is free of `capacity_bytes`.
StatusOr<Route> FindRoute(Estimator& estimator, int64_t limit_bytes, int64_t capacity_bytes, const Context& context,
                          Tactic tactic = {});

}  // namespace markeb::schedule
