// The rewrites across operators. Each is exact, and none is needed for a graph to run.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// Moves a rescale, clamp or table into the output stage of the operation before it, if the result is one operation.
Replacement FuseStage(Rewriter& rewriter, const Site& site);
// The same for a producer that has yet to be expanded.
Replacement FuseStageBeforeExpansion(Rewriter& rewriter, const Site& site);

// Merges chains of reshapes, slices and transposes, and drops those that do nothing.
Replacement SimplifyViews(Rewriter& rewriter, const Site& site);
// Moves a transpose below an operator that does not care about the order of axes, towards one that cancels it.
Replacement SinkTranspose(Rewriter& rewriter, const Site& site);
// A matrix product makes its transpose by swapping its operands.
Replacement TransposeMatMul(Rewriter& rewriter, const Site& site);
// A fully connected layer reads a transposed and flattened map as it lies, with its weights reordered.
Replacement FoldTransposeIntoWeights(Rewriter& rewriter, const Site& site);

// A window's own padding takes the place of a Pad.
Replacement FoldPad(Rewriter& rewriter, const Site& site);
// An elementwise operator meets the channels that a Pad adds as a scalar.
Replacement SplitAtChannelPad(Rewriter& rewriter, const Site& site);
// An elementwise operator broadcasts by itself, in place of a Broadcast or a constant that repeats one value.
Replacement ShrinkOperands(Rewriter& rewriter, const Site& site);

// Makes the readers of a repeated node read its first occurrence, which leaves the repeat dead. Returns whether any
// did.
bool ShareRepeats(ir::Graph& graph);

}  // namespace markeb::passes
