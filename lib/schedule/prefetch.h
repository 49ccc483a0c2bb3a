// Places the loads of weights on one timeline: earliest deadline first, each as early as the DMA engine and a gap in
// time and address allow. Weights that find no gap, or gain nothing, are read where they lie.
#pragma once

#include "schedule/steps.h"

namespace markeb::schedule {

struct WeightBuffer {
  int kernel = 0;  // The first that reads it.
  Range bytes;
  Range live;  // In kernels.
};

struct Prefetched {
  std::vector<std::vector<Step>> steps;  // For each segment.
  std::vector<WeightBuffer> buffers;
  int64_t cycles = 0;
};

StatusOr<Prefetched> Prefetch(const Planner& planner, const Arrangement& arrangement, const Unrolled& unrolled,
                              int64_t capacity_bytes, const Context& context);

}  // namespace markeb::schedule
