// The MAC array takes 8 or 16 input channels at once, so a first layer with 1 or 3 leaves most of it idle. Moving
// neighbouring pixels into channels gives the same sums from fewer taps:
//
//   conv 10x4 of [49,10,1]   becomes   conv 5x1 of (2x4 pixels in 8 channels) [29,5,8]
//
// A convolution with one-hot weights moves them.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "target/npu.h"

namespace markeb::passes {

// Adds the faster form of `conv` to `builder`, if the cost model finds one. `conv` is primitive on the NPU, and so
// is all that is added.
std::optional<ir::ValueId> GatherTaps(ir::Builder& builder, const target::Npu& npu, ir::ValueId x, const ir::Conv& conv,
                                      DataType output);

}  // namespace markeb::passes
