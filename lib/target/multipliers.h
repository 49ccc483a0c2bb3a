// The U85's scale records trade multiplier bits for accumulator bits.
#pragma once

#include <algorithm>

#include "support/arithmetic.h"
#include "target/npu.h"

namespace markeb::target {

// Whether `filter` must be summed in 32 bits even for 16-bit input: beside 48, a record has only 15 bits of multiplier.
inline bool ForbidsWideAccumulator(const Npu& npu, const Filter* filter) {
  return npu.isa == Isa::kU85 && filter != nullptr &&
         std::any_of(filter->scales.begin(), filter->scales.end(), [](Scale s) { return s.multiplier >= 1 << 15; });
}

}  // namespace markeb::target
