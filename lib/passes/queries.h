// Small questions about operators and values that many rules ask.
#pragma once

#include <map>
#include <optional>

#include "passes/rewriter.h"

namespace markeb::passes {

using enum DataType;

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
// Whether `draft` is `function` of int32 operands as they are stored.
bool IsPlainInt32(const Rewriter& rewriter, const Draft& draft, Function function);
// Whether `x` is made by a reduction with no zero point and no output stage.
bool IsPlainReduction(const Rewriter& rewriter, ValueId x, Function function);
// Whether a right shift is only a scale.
bool ShiftsByOneAmount(const Rewriter& rewriter, const Draft& draft);

}  // namespace markeb::passes
