// TOSA's int32 shifts and product are defined for all values. These rules stand in on an NPU that saturates where they
// keep the low 32 bits, or that is not known to shift a negative value right.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/signs.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

template <typename Lhs, typename Rhs>
ValueId Wide(Rewriter& rewriter, Function function, Lhs lhs, Rhs rhs, OutputStage stage = {}) {
  return AddPlain(rewriter, function, lhs, rhs, kInt32, std::move(stage));
}

ValueId WrappingShift(Rewriter& rewriter, ValueId x, ValueId amount) {
  const ValueId kept = Wide(rewriter, Function::kSub, 31, amount);
  const ValueId twice = Wide(rewriter, Function::kShiftRight, x, kept, {.rounding = Rounding::kFloor});
  const ValueId high = rewriter.AddConvert(twice, {.stage = {.scale = {1, 1}}}, kInt32);
  const ValueId low = LessTwice(rewriter, x, Wide(rewriter, Function::kShiftLeft, high, kept));
  return Wide(rewriter, Function::kShiftLeft, low, amount);
}

// Long multiplication in 16-bit digits.
ValueId WrappingProduct(Rewriter& rewriter, ValueId lhs, ValueId rhs) {
  const SplitNumber a = SplitAt(rewriter, lhs, 16);
  const SplitNumber b = SplitAt(rewriter, rhs, 16);
  const ValueId bottom = Wide(rewriter, Function::kMul, a.low, b.low);
  // Rounding the carry down leaves a low digit that is not negative, so the last sum cannot overflow.
  const ValueId carry = Wide(rewriter, Function::kSub, bottom, 32768, {.scale = {1, 16}});
  ValueId top = carry;
  for (const auto& [high, low] : {std::pair(a.high, b.low), std::pair(b.high, a.low)}) {
    top = SplitAt(rewriter, Wide(rewriter, Function::kAdd, top, Wide(rewriter, Function::kMul, high, low)), 16).low;
  }
  const ValueId digit = Wide(rewriter, Function::kSub, bottom, Wide(rewriter, Function::kMul, carry, 65536));
  return Wide(rewriter, Function::kAdd, Wide(rewriter, Function::kMul, top, 65536), digit);
}

// A product with 2^(31 - amount) and a fixed shift. That factor does not fit for an amount of 0, which adds x itself.
ValueId ShiftByProduct(Rewriter& rewriter, ValueId x, ValueId amount, Rounding rounding) {
  const auto of_amount = [&](const std::function<int64_t(int64_t)>& function) {
    OutputStage stage;
    SetTable(stage, kInt32, [&](int64_t bits) { return function(bits & 31); });
    return rewriter.AddConvert(amount, {.stage = std::move(stage)}, kInt32);
  };
  // The product rounds to nearest, so other roundings move x first. If that saturates, the result is still right.
  if (rounding == Rounding::kFloor) {
    x = Wide(rewriter, Function::kSub, x, of_amount([](int64_t bits) { return (int64_t{1} << bits) / 2; }));
  }
  if (rounding == Rounding::kSymmetric) {
    const ValueId moves = of_amount([](int64_t bits) { return bits > 0; });
    x = Wide(rewriter, Function::kAdd, x, Wide(rewriter, Function::kMul, BySign(rewriter, x, -1, 0, 0), moves));
  }
  const ValueId factor = of_amount([](int64_t bits) { return bits == 0 ? 0 : int64_t{1} << (31 - bits); });
  const ValueId shifted = Wide(rewriter, Function::kMul, x, factor, {.scale = {1, 31}});
  const ValueId unshifted = Wide(rewriter, Function::kMul, x, of_amount([](int64_t bits) { return bits == 0; }));
  return Wide(rewriter, Function::kAdd, shifted, unshifted);
}

}  // namespace

Replacement ExpandSignedShift(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Elementwise>();
  if (!IsPlainInt32(rewriter, draft, Function::kShiftRight) || ShiftsByOneAmount(rewriter, draft)) return kKeep;
  const bool directed = op->stage.rounding == Rounding::kFloor || op->stage.rounding == Rounding::kSymmetric;
  if (!directed && IsNeverNegative(rewriter, draft.x())) return kKeep;
  return rewriter.AddConvert(ShiftByProduct(rewriter, draft.x(), draft.operands[1], op->stage.rounding),
                             {.stage = op->stage}, draft.type.element);
}

Replacement ExpandOverflow(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Elementwise>();
  if (!IsPlainInt32(rewriter, draft, Function::kMul) && !IsPlainInt32(rewriter, draft, Function::kShiftLeft))
    return kKeep;
  const bool wraps = op->stage == OutputStage{.wrap = true} && draft.type.element == kInt32;
  if (!wraps || UnclampedRange(rewriter, draft).Fits(kInt32)) return kKeep;
  const ValueId x = draft.operands[0];
  const ValueId y = draft.operands[1];
  std::optional<int64_t> factor = rewriter.shape(x) == draft.type.shape ? UniformValue(rewriter, y) : std::nullopt;
  if (factor && op->function == Function::kShiftLeft) factor = int64_t{1} << (*factor & 31);
  if (factor > 1 && std::has_single_bit(static_cast<uint64_t>(*factor))) {
    const int bits = std::countr_zero(static_cast<uint64_t>(*factor));
    return Wide(rewriter, Function::kShiftLeft, SplitAt(rewriter, x, 32 - bits).low, bits);
  }
  return op->function == Function::kMul ? WrappingProduct(rewriter, x, y) : WrappingShift(rewriter, x, y);
}

}  // namespace markeb::passes
