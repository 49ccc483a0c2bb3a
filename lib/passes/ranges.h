// What values a node can produce. A narrower type or a dropped clamp needs such a proof.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

Interval ResultRange(Rewriter& rewriter, const ir::Op& op, const std::vector<ValueId>& operands, const ir::Type& type);

// Of a value whose node has an output stage, if its first and last operand are within the given ranges.
Interval RangeGiven(const Rewriter& rewriter, ValueId x, Interval first, Interval last);

// Of a draft with an output stage: before that stage, with the bias.
Interval AccumulatorRange(Rewriter& rewriter, const Draft& draft);
// Of a convolution: every value that its accumulators pass through, before and after the bias.
Interval RunningSumRange(Rewriter& rewriter, const Draft& draft);
// After the scale and the zero point, before the clamp.
Interval UnclampedRange(Rewriter& rewriter, const Draft& draft);

// Where `stage` really clamps when its result is stored as `output`.
Interval ClampOf(const OutputStage& stage, DataType output);

}  // namespace markeb::passes
