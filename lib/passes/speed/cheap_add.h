// An NPU without separate operand scales adds a third faster when both factors are 16-bit whole numbers. TFLite's are
// not, but with 8-bit inputs there are few enough sums to find factors that give the same result for every one.
#pragma once

#include <optional>

#include "ir/ops.h"

namespace markeb::passes {

// An ADD or SUB with whole factors below 65536 that equals `op` on all 65,536 pairs of inputs, if the search finds one.
std::optional<ir::Elementwise> WithWholeFactors(const ir::Elementwise& op, DataType input, DataType output);

}  // namespace markeb::passes
