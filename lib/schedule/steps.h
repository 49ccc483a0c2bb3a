// Unrolls an arrangement's groups into stripes and slices, and encodes each one's weights, once.
#pragma once

#include "schedule/planner.h"

namespace markeb::schedule {

struct TimedStep {
  Compute compute;
  size_t group = 0;
  const Timing* timing = nullptr;  // Of the kernel's full stripe or slice.
  double share = 1;                // Of that, which this step does.
  bool buffered = false;           // The route counts on its weights being in SRAM.
};

struct Unrolled {
  std::vector<TimedStep> steps;
  std::vector<weights::Encoded> weights;
};

// Also tells the rings that are emptied which rows they hold in each round. `capacity_bytes` is the SRAM in all.
StatusOr<Unrolled> Unroll(Planner& planner, Arrangement& arrangement, int64_t capacity_bytes, const Context& context);

}  // namespace markeb::schedule
