// The rewrites across operators. Each is exact, and none is needed for a graph to run.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// Moves a rescale, clamp or table into the output stage of the operation before it, if the result is one operation.
Replacement FuseStage(Rewriter& rewriter, const Draft& draft);
// The same for a producer that has yet to be expanded.
Replacement FuseStageBeforeExpansion(Rewriter& rewriter, const Draft& draft);

// A convolution or a conversion reads an input of the other signedness as it is, with another zero point.
Replacement FoldSignChange(Rewriter& rewriter, const Draft& draft);

// Merges chains of reshapes, slices and transposes, and drops those that do nothing.
Replacement SimplifyViews(Rewriter& rewriter, const Draft& draft);
// Moves a transpose below an operator that does not care about the order of axes, towards one that cancels it.
Replacement SinkTranspose(Rewriter& rewriter, const Draft& draft);
// The same, reshapes aside, for any kind of transpose. `wanted` is also shown null.
ValueId SinkTransposeIf(bool (*wanted)(const ir::Transpose*), Rewriter& rewriter, const Draft& draft);
// A matrix product makes its transpose by swapping its operands.
Replacement TransposeMatMul(Rewriter& rewriter, const Draft& draft);
// A fully connected layer reads a transposed and flattened map as it lies, with its weights reordered.
Replacement FoldTransposeIntoWeights(Rewriter& rewriter, const Draft& draft);

// Sums, extremes, products and scaled additions read the narrow values that their operands were widened from.
Replacement NarrowArithmetic(Rewriter& rewriter, const Draft& draft);
// Several operators that depend on nothing but one 8-bit value become one table. Run it after NarrowArithmetic has
// settled, whose patterns it would hide.
Replacement TabulateByteFunction(Rewriter& rewriter, const Draft& draft);

// Arithmetic on a column of int32 values, such as one for each row of a softmax, runs along the channels, where the
// hardware works on many at once.
Replacement SpreadOverChannels(Rewriter& rewriter, const Draft& draft);

// A window's own padding takes the place of a Pad.
Replacement FoldPad(Rewriter& rewriter, const Draft& draft);
// An elementwise operator meets the channels that a Pad adds as a scalar.
Replacement SplitAtChannelPad(Rewriter& rewriter, const Draft& draft);
// An elementwise operator broadcasts by itself, in place of a Broadcast or a constant that repeats one value.
Replacement ShrinkOperands(Rewriter& rewriter, const Draft& draft);

// Makes the readers of a repeated node read its first occurrence, which leaves the repeat dead. Returns whether any
// did.
bool ShareRepeats(ir::Graph& graph);

}  // namespace markeb::passes
