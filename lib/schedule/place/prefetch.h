// Places the loads of weights: earliest deadline first, each as early as the DMA engine and a gap in time and address
// allow. Weights that find no gap, or gain nothing, are read where they lie. It keeps a rough clock to tell which.
//
//   kernels   | k0, long, with few weights | k1   | k2 |
//   loads     | w0 |   w1   |      w2      |                 w2 sets out under k0, if its gap is free that early
#pragma once

#include "schedule/place/unroll.h"

namespace markeb::schedule {

struct LoadedWeights {
  KernelId kernel;  // The first that reads them.
  Range bytes;
  Range live;  // In kernels.
};

struct Prefetched {
  std::vector<std::vector<Step>> steps;  // For each segment.
  std::vector<LoadedWeights> loaded;
};

StatusOr<Prefetched> Prefetch(const Arrangement& arrangement, const Unrolled& unrolled, const Context& context);

}  // namespace markeb::schedule
