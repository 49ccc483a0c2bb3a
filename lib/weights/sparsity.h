// The U85's 2:4 sparsity.
#pragma once

#include <algorithm>

#include "weights/bitstream.h"

namespace markeb::weights {

// Whether every aligned four of each row of `input_depth` values hold two zeros, and no magnitude is above 127.
inline bool IsTwoOfFourSparse(Sequence values, int64_t input_depth) {
  const auto depth = static_cast<size_t>(input_depth);
  for (size_t row = 0; row < values.size(); row += depth) {
    for (size_t set = 0; set < depth; set += 4) {
      int non_zero = 0;
      for (const int16_t value : values.subspan(row + set, std::min<size_t>(4, depth - set))) {
        if (value < -127 || value > 127) return false;
        non_zero += value != 0 ? 1 : 0;
      }
      if (non_zero > 2) return false;
    }
  }
  return true;
}

}  // namespace markeb::weights
