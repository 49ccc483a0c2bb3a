// Gives the steps their weights and tables, earliest deadline first. It plays each stream twice: with estimated sizes
// to choose the slices (slices.h) and what is loaded, and once those are encoded to place the loads (clock.h).
//
// A cascade holds its weights for all its rounds. Filters that several groups use, such as an unrolled LSTM's, stay
// above the maps, or as many of their channels as fit there. Nothing in SRAM survives from another stream.
#pragma once

#include <vector>

#include "schedule/place/unroll.h"

namespace markeb::schedule {

struct LoadedWeights {
  BlobId blob;
  KernelId kernel;  // The first that reads them.
  Range bytes;
  Range live;  // In kernels.
};

struct Prefetched {
  std::vector<std::vector<Step>> steps;  // For each segment.
  std::vector<Blob> blobs;
  std::vector<LoadedWeights> loaded;
};

// Unrolls the arrangement too.
StatusOr<Prefetched> Prefetch(const Arrangement& arrangement, const Context& context);

}  // namespace markeb::schedule
