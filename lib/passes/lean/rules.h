// Rewrites that save memory at a cost in time. Each is exact, and acts only where a Thrift asks.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// A pool of a whole map first reduces a few rows at a time, so that it can end a cascade. It runs with the expansions.
Replacement PoolByRows(Rewriter& rewriter, const Draft& draft);

// The others take the graph as imported.

// Whether a node slides a window over a map that is much wider than high, such as a Keras Conv1D's.
bool IsWideWindow(const ir::Graph& graph, const ir::Node& node);
// Exchanges the height and the width of such nodes and of those between them, since cascades go down the rows.
Replacement TurnWideMaps(Rewriter& rewriter, const Draft& draft);
// The same for every window, with no Thrift. It can be faster, since a micro-block is wider than it is high.
Replacement TurnAllMaps(Rewriter& rewriter, const Draft& draft);

// A map that waits for a reduction of itself, as in a squeeze-excite block, is computed again from a smaller one.
Replacement RecomputeAfterReduction(Rewriter& rewriter, const Draft& draft);

// Moves work that keeps the pieces of a concatenation apart above it, as in a detector's heads.
ir::Graph SplitAtConcatenations(const ir::Graph& graph, Thrift& thrift);
// Runs a matrix product, and the work after it, a head at a time. It is for an NPU that keeps a head's second matrix as
// weights, at several times its size, for as long as any band needs it.
ir::Graph SplitIntoHeads(const ir::Graph& graph, Thrift& thrift);
// Runs a softmax or a matrix product, and the work after it, in bands along an axis that all of it keeps apart. So
// attention goes a head or a few queries at a time.
ir::Graph SplitIntoBands(const ir::Graph& graph, Thrift& thrift);
// Runs float arithmetic on the CPU in bands, from the integers that it starts with to those that it ends with.
ir::Graph SplitFloatIslands(const ir::Graph& graph, Thrift& thrift);
// Where a value is only read through slices, makes each of those by itself, when it is needed. So an LSTM takes its
// gates in turn.
StatusOr<ir::Graph> HoistSlices(ir::Graph graph, const Thrift& thrift, const target::Target& target,
                                const Context& context);

}  // namespace markeb::passes
