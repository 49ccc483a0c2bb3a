// How the hardware cuts one operation into blocks. It changes speed and the order of weights, never results.
#pragma once

#include <compare>
#include <cstdint>

#include "support/geometry.h"

namespace markeb::target {

// The U55 and U65 have only the default.
struct WeightFormat {
  bool fast = false;    // Fixed-width values for the fast decoder.
  bool sparse = false;  // At least two zeros in every four input channels.

  auto operator<=>(const WeightFormat&) const = default;
};

struct Blocking {
  Hwc block;
  Hwc micro_block;
  bool part_kernel_first = false;

  auto operator<=>(const Blocking&) const = default;
};

}  // namespace markeb::target
