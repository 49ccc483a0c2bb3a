// Plays placed steps on the event timeline (cost/timeline.h), with the waits that lowering will write:
//
//   load w0, k0 with w0, load w1, k1 with w1     DMA, wait for it, kernel, DMA, wait for it, kernel
//
// The report plays the finished commands on the same timeline. Here their sizes and block dependencies are typical
// ones.
#pragma once

#include "schedule/place/prefetch.h"

namespace markeb::schedule {

// The cycles of all the segments.
int64_t PlayBack(const target::Target& target, const Unrolled& unrolled, const Prefetched& prefetched);

}  // namespace markeb::schedule
