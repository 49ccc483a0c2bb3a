// Small pieces of graph that many rules build.
#pragma once

#include <functional>

#include "ir/idioms.h"
#include "passes/queries.h"

namespace markeb::passes {

// About what one more operation costs, for its commands and to fill the pipeline.
inline constexpr int64_t kOperationCycles = 400;
// One expansion makes at most this many pieces.
inline constexpr int64_t kMaxPieces = 8192;
Status CheckPieces(int64_t count, const char* what);

// `draft` with another output stage and element type. A filter keeps its scales.
Draft Restaged(Draft draft, OutputStage stage, DataType element);
// `draft` with one scale for all channels.
Draft Rescaled(Draft draft, Scale scale, Rounding rounding);
// Stores the accumulator as `element`, and applies the stage in a Convert of its own.
Replacement DetachStage(Rewriter& rewriter, const Draft& draft, DataType element = kInt32);

// x - zero_point as `element`; `x` itself if that changes nothing.
ValueId Cast(Rewriter& rewriter, ValueId x, DataType element, int32_t zero_point = 0);
// A constant of x's type and rank, to broadcast against it.
ValueId ScalarLike(Rewriter& rewriter, ValueId x, int64_t value);
// Sets the lookup of `stage` for a result of type `element` (8 bits or int32), with entries function(index).
void SetTable(OutputStage& stage, DataType element, const std::function<int64_t(int64_t)>& function);
// function(x) for an 8-bit x, as a table with results of 8 bits or int32.
Draft TableDraft(const Rewriter& rewriter, ValueId x, DataType element,
                 const std::function<int64_t(int64_t)>& function);
// An int32 that is `negative`, `zero` or `positive` as x is.
ValueId BySign(Rewriter& rewriter, ValueId x, int64_t negative, int64_t zero, int64_t positive);
// The low bytes of each element.
ValueId LowPart(Rewriter& rewriter, ValueId x, DataType element);
// A value of x's type with every element `fill`. It reads x, so that no map of fill values is stored.
ValueId FilledLike(Rewriter& rewriter, ValueId x, int64_t fill);

// An int32 as high * 2^bits + low, where `low` is signed, for arithmetic whose steps would otherwise overflow.
struct SplitNumber {
  ValueId high;
  ValueId low;
};
SplitNumber SplitAt(Rewriter& rewriter, ValueId x, int bits);
// x - 2 * half, where 2 * half may be 2^31.
ValueId LessTwice(Rewriter& rewriter, ValueId x, ValueId half);

// A filter whose weights are all `weight`, with no bias.
Filter UniformFilter(int64_t output_depth, int64_t height, int64_t width, int64_t input_depth, int16_t weight,
                     Scale scale);
// `old` with its biases and scales, and zeros for weights of another shape.
Filter Blanked(const Filter& old, int64_t height, int64_t width, int64_t input_depth);
std::shared_ptr<const Filter> Share(Filter filter);

// The hardware has rows and columns but no lists, so pixels are folded into [1,H,W,C]. Short rows let the scheduler
// stripe finely, and rows of 8 still fill a block. Each of these suits the operations that follow it:
// A fully connected layer: at least two rows, if the count allows.
Dims RowsAsImage(int64_t rows, int64_t depth);
// A convolution that a rule makes: as near to whole micro-blocks as the count allows.
Dims PixelGrid(const Rewriter& rewriter, int64_t pixels, int64_t depth);
// Work along the last axis of `shape`: the rows that it has, so that it cascades with its neighbours.
Dims ImageShape(const Dims& shape);
// A softmax, whose steps on one value for each pixel see [1,H,1,W]: a width that fills whole bricks.
Dims SoftmaxImage(const Dims& shape);

// Puts pieces[i] at positions i, i + n, i + 2n and so on of `axis`, for n pieces.
ValueId Interleave(Rewriter& rewriter, std::vector<ValueId> pieces, size_t axis);
// result[.., i, ..] = x[.., indices[i], ..], from as few slices as it can find.
Replacement Take(Rewriter& rewriter, ValueId x, size_t axis, const Dims& indices);

}  // namespace markeb::passes
