// Small questions about operators, and small pieces of graph, that many rules share.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "passes/rewriter.h"

namespace markeb::passes {

using enum DataType;

// One expansion makes at most this many pieces.
inline constexpr int64_t kMaxPieces = 8192;
Status CheckPieces(int64_t count, const char* what);

constexpr bool IsComparison(Function f) { return f >= Function::kEqual && f <= Function::kGreaterEqual; }
constexpr bool IsPadded(const Window& window) {
  return window.y.pad_before + window.y.pad_after + window.x.pad_before + window.x.pad_after > 0;
}
// Whether it multiplies by exactly 1.
constexpr bool IsUnit(Scale scale) { return scale.shift < 32 && scale.multiplier == uint32_t{1} << scale.shift; }
// Whether every element of the result is an element of an operand.
bool IsRearrangement(const ir::Op& op);
inline bool IsPointwise(const ir::Op& op) {
  return std::holds_alternative<ir::Convert>(op) || std::holds_alternative<ir::Elementwise>(op);
}
// Works out one element of each pointwise step, from the last to the first. `values` starts with all that they read.
void EvaluateBackwards(const Rewriter& rewriter, const std::vector<ValueId>& steps, std::map<ValueId, int64_t>& values);
// Null, or 0, for an operator that has none.
const Filter* FilterOf(const ir::Op& op);
int32_t InputZeroPoint(const ir::Op& op);
// The scale of an operator with an output stage; empty if its channels differ.
std::optional<Scale> UniformScale(const ir::Op& op);
// The whole number that `stage` multiplies by, if it is one.
std::optional<int64_t> WholeFactor(const InputStage& stage);
// The value of a constant whose elements are all equal.
std::optional<int64_t> UniformValue(const Rewriter& rewriter, ValueId x);
// Whether the NPU can subtract `zero_point` as it reads `type`.
bool TakesZeroPoint(const Rewriter& rewriter, DataType type, int64_t zero_point);

// `site` with another output stage and element type. A filter keeps its scales.
Site Restaged(Site site, OutputStage stage, DataType element);
// `site` with one scale for all channels.
Site Rescaled(Site site, Scale scale, Rounding rounding);
// Stores the accumulator as `element`, and applies the stage in a Convert of its own.
Replacement DetachStage(Rewriter& rewriter, const Site& site, DataType element = kInt32);

// x - zero_point as `element`; `x` itself if that changes nothing.
ValueId Cast(Rewriter& rewriter, ValueId x, DataType element, int32_t zero_point = 0);
ValueId Binary(Rewriter& rewriter, Function function, ValueId lhs, ValueId rhs, DataType element,
               OutputStage stage = {});
// A constant of x's type and rank, to broadcast against it.
ValueId ScalarLike(Rewriter& rewriter, ValueId x, int64_t value);
// Sets the lookup of `stage` for a result of type `element` (8 bits or int32), with entries function(index).
void SetTable(OutputStage& stage, DataType element, const std::function<int64_t(int64_t)>& function);
// function(x) for an 8-bit x, as a table with results of 8 bits or int32.
Site TableSite(const Rewriter& rewriter, ValueId x, DataType element, const std::function<int64_t(int64_t)>& function);
// An int32 that is `negative`, `zero` or `positive` as x is.
ValueId BySign(Rewriter& rewriter, ValueId x, int64_t negative, int64_t zero, int64_t positive);
// The low bytes of each element.
ValueId LowPart(Rewriter& rewriter, ValueId x, DataType element);
// A value of x's type with every element `fill`. It reads x, so that no map of fill values is stored.
ValueId FilledLike(Rewriter& rewriter, ValueId x, int64_t fill);

// A filter whose weights are all `weight`, with no bias.
Filter UniformFilter(int64_t output_depth, int64_t height, int64_t width, int64_t input_depth, int16_t weight,
                     Scale scale);
std::shared_ptr<const Filter> Share(Filter filter);

// [1,H,W,depth] with H * W = rows, shaped so that it fills the hardware's blocks and can still be cut into stripes.
Dims RowsAsImage(int64_t rows, int64_t depth);
// [1,H,W,depth] for a list of pixels, as near to whole micro-blocks as their count allows.
Dims PixelGrid(const Rewriter& rewriter, int64_t pixels, int64_t depth);
// [1,H,W,C] for work along the last axis of `shape`, with the same rows where it has any.
Dims ImageShape(const Dims& shape);

// Puts pieces[i] at positions i, i + n, i + 2n and so on of `axis`, for n pieces.
ValueId Interleave(Rewriter& rewriter, std::vector<ValueId> pieces, size_t axis);
// result[.., i, ..] = x[.., indices[i], ..], from as few slices as it can find.
Replacement Take(Rewriter& rewriter, ValueId x, size_t axis, const Dims& indices);

}  // namespace markeb::passes
