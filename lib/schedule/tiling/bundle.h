// A kernel, and the kernels after it that keep channels apart, can take turns on one group of channels after another.
// The maps between them then hold one group, so a round must compute again the rows that its windows share with the
// round before. For each row of a 3x3 depthwise convolution, after one that widens 16 channels to 96:
//
//   unsplit         expand 1 row of 96, filter it with 2 kept ones          3 rows of 96 channels
//   in six groups   expand 3 rows of 16 and filter them, six times over     3 rows of 16, and 3 of the input
//
// A pool of a whole map has one round, and computes nothing twice. A map of under 16 channels is one group, and gains
// by not being padded to bricks.
#pragma once

#include "schedule/tiling/liveness.h"

namespace markeb::schedule {

struct Bundle {
  Range kernels;
  int64_t channels = 0;  // Of each group but the last.
};

// The one that ends at `last`, with groups that bring its windows down to the slide's limit if any can. It is that
// kernel alone, with all its channels, unless splitting saves memory.
Bundle BundleEndingAt(const Liveness& liveness, Time last, const Slide& slide);

}  // namespace markeb::schedule
