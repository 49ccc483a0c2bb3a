// Recognises the sum of a converted softmax by what it computes.
#pragma once

#include "ir/graph.h"

namespace markeb::tosa {

// Whether `x` sums, along an axis, a function of each value's distance from the maximum along that axis, which is never
// negative and is positive at the maximum itself.
bool IsPositiveSum(const ir::Graph& graph, ir::ValueId x);

}  // namespace markeb::tosa
