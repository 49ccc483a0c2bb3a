// Proofs about the steps of a softmax that a single range for each value cannot give. TOSA has no such operator, so
// they go by what the nodes compute, and then serve the expansion of ir::Softmax as well.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// Whether `x` sums, along an axis, a function of each value's distance from the maximum along that axis, which is never
// negative and is positive at the maximum itself.
bool IsPositiveSum(const Rewriter& rewriter, ValueId x);

// Whether `amount` is CLZ(x) - 1, so that x << amount is from 2^30 to 2^31. GuardLeadingZeros has run, and so x is
// positive.
bool Normalizes(const Rewriter& rewriter, ValueId x, ValueId amount);

// Beyond its range, this knows a product with a reciprocal of a normalised value.
bool IsNeverNegative(Rewriter& rewriter, ValueId x);

}  // namespace markeb::passes
