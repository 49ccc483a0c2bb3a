// How one kernel gets its weights: in which slices of channels, and which of those come through SRAM. Each way is
// played on the clock, so the choice knows the real gaps, and what the flash was doing before.
//
//   flash    | w0 | w1 | w2 |  the rest  |             three slices set out under earlier kernels,
//   kernel                  |0|1|2| rest |             and the rest is read where it lies
#pragma once

#include <vector>

#include "schedule/place/clock.h"

namespace markeb::schedule {

struct Slice {
  Range channels;
  const TileCost* cost = nullptr;  // Of a tile that is at least as deep.
  bool buffered = false;
};

// `whole` is a cost of all of the kernel. The kernels after it would wait less if the flash were up to `wanted_lead`
// cycles ahead at its end. The clock is left as it was.
std::vector<Slice> ChooseSlices(Analysis& analysis, KernelId kernel, const TileCost& whole, int64_t wanted_lead,
                                Clock& clock);

}  // namespace markeb::schedule
