// One result of a filter with constant weights, before a clamp can hide how it was made. The simulator and the
// reference kernels each report these, for `verify` to compare.
#pragma once

#include <cstdint>

namespace markeb {

struct FilterSum {
  int64_t products = 0;  // Added up, without the bias.
  int64_t bias = 0;
  int32_t scaled = 0;  // Without the zero point.
  int32_t channel = 0;
};

}  // namespace markeb
