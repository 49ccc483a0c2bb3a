// What sets the smallest plan, so that the dearer searches can be kept to that part of the graph.
//
//   kernel                  0    1    2    3    4
//   KB, leanest route      40   88   90   31   12      the smallest plan takes 90 KB, and kernels 1 and 2 are near it
#pragma once

#include <span>
#include <vector>

#include "schedule/search/candidates.h"

namespace markeb::schedule {

// The least that the fullest group of any route needs. Here and below, candidates are in order of their last kernels.
int64_t SmallestBytes(std::span<const Candidate> candidates, const Residence& residence);

// See Candidates::near_peak.
std::vector<bool> NearPeak(std::span<const Candidate> candidates, const Residence& residence);

// Stretches that are too long for the full search, and across whose ends less is alive than anywhere inside them, as
// around a skip connection. Each end holds less than `below_bytes`. Those with the least there promise most,
// and come first.
std::vector<Range> LongStretches(const Residence& residence, int64_t below_bytes);

}  // namespace markeb::schedule
