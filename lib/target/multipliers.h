// Some NPUs' scale records trade multiplier bits for accumulator bits.
#pragma once

#include <algorithm>

#include "support/arithmetic.h"
#include "target/npu.h"

namespace markeb::target {

// Whether `filter` must be summed in 32 bits even for 16-bit input, since a wide record cannot hold its multipliers.
inline bool ForbidsWideAccumulator(const Npu& npu, const Filter* filter) {
  const auto too_long = [&](Scale s) { return s.multiplier >= int64_t{1} << npu.has.wide_record.multiplier; };
  return filter != nullptr && std::any_of(filter->scales.begin(), filter->scales.end(), too_long);
}

}  // namespace markeb::target
