// Faster forms of one operator. Each is exact. Those under ByCost are taken only where they are cheaper.
#pragma once

#include "passes/speed/by_cost.h"

namespace markeb::passes {

// ---- Before the opening rules.

// Two classes are a function of their difference.
Replacement SoftmaxOfTwo(Rewriter& rewriter, const Draft& draft);

inline constexpr Rule kEarlyForms[] = {ByCost<SoftmaxOfTwo>};

// ---- Before the expansions.

// A reduction of the last axis uses one of the array's lanes. After a transposed store it uses them all.
Replacement ReduceAcrossLanes(Rewriter& rewriter, const Draft& draft);
// A maximum of the last axis, or its position, from pools that each take halves or thirds of every pixel.
Replacement ReduceByFactors(Rewriter& rewriter, const Draft& draft);
// A long sum as sums of short runs, and then the sum of those. It needs a weight for each element of one run.
Replacement SumInTwoSteps(Rewriter& rewriter, const Draft& draft);
// A product of two computed matrices, with the second written out as weights. It compares the prices itself.
Replacement MultiplyByStreamedWeights(Rewriter& rewriter, const Draft& draft);

inline constexpr Rule kExpansionForms[] = {ByCost<ReduceAcrossLanes, ReduceByFactors, SumInTwoSteps>,
                                           Lacking<&Capabilities::matmul, MultiplyByStreamedWeights>};

// ---- Once, on primitive operators.

Replacement UseWholeFactors(Rewriter& rewriter, const Draft& draft);
// Three ways to fill the input lanes of a shallow convolution. The first gives this many output pixels at once.
template <int64_t kPixels>
Replacement FoldColumns(Rewriter& rewriter, const Draft& draft);
Replacement UnfoldDepth(Rewriter& rewriter, const Draft& draft);
Replacement FillShallowArray(Rewriter& rewriter, const Draft& draft);
// A product with a constant for each channel, as in PRELU, is a depthwise convolution.
Replacement MultiplyByDepthwise(Rewriter& rewriter, const Draft& draft);
template <int64_t kRowsAtOnce>
Replacement TransposeByConvolution(Rewriter& rewriter, const Draft& draft);

inline constexpr Rule kSpeedRules[] = {
    Lacking<&Capabilities::separate_operand_scales, UseWholeFactors>,
    ByCost<FoldColumns<1>, FoldColumns<2>, FoldColumns<4>, FoldColumns<8>, UnfoldDepth, FillShallowArray,
           MultiplyByDepthwise>,
    Lacking<&Capabilities::permuted_stores, ByCost<TransposeByConvolution<8>, TransposeByConvolution<16>>>};

// ---- Last.

// Layers that differ only in one scale for all channels, as the steps of an unrolled LSTM do, would each store a record
// for every channel. Where it is cheaper they share one set, and each scales its sums afterwards.
Rewriter::Closure ShareScaleRecords(const ir::Graph& graph);

}  // namespace markeb::passes
