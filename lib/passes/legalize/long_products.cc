// A product of two int16 matrices whose sums pass 32 bits, on an NPU that must make it from int32 operations. One
// operand is cut into digits, each digit's product is summed by itself, and those sums are scaled as one long number.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

// Two numbers up to this can be added.
constexpr int64_t kRoomyBits = 30;

// It stands for value * 2^position.
struct Term {
  ValueId value;
  int position = 0;
  int64_t magnitude = 0;
};

// Signed digits of at most `bits`, lowest first.
std::vector<Term> DigitsOf(Rewriter& rewriter, ValueId x, int bits) {
  const int64_t half = int64_t{1} << (bits - 1);
  std::vector<Term> digits;
  int position = 0;
  for (; rewriter.RangeOf(x).Magnitude() > half; position += bits) {
    const ValueId high = rewriter.AddConvert(x, {.stage = {.scale = {1, bits}}}, kInt16);
    // The clamp changes nothing, but shows the rules that the digit is small.
    const ir::Elementwise less_high{Function::kSub, {}, {.left_shift = bits}, {.min = -half, .max = half - 1}};
    digits.push_back({rewriter.AddBinary(x, high, less_high, kInt16), position, half});
    x = high;
  }
  digits.push_back({x, position, rewriter.RangeOf(x).Magnitude()});
  return digits;
}

// Long multiplication from the low end. Of the digits below `rest`, only what they carry into it is kept.
ValueId ScaleTerms(Rewriter& rewriter, std::span<const Term> terms, OutputStage stage, DataType element) {
  Scale& scale = stage.scale;
  for (; scale.shift < terms.back().position; ++scale.shift) scale.multiplier *= 2;
  const int digit_bits = kRoomyBits - BitsOf(scale.multiplier);
  Term rest = terms.front();
  terms = terms.subspan(1);
  ValueId carry;
  const auto product = [&](ValueId digit) {
    const ValueId own = AddPlain(rewriter, Function::kMul, digit, scale.multiplier, kInt32);
    return carry.valid() ? AddPlain(rewriter, Function::kAdd, own, carry, kInt32) : own;
  };
  while (rest.position < scale.shift && (!terms.empty() || BitsOf(rest.magnitude) > digit_bits)) {
    const int end = std::min(rest.position + digit_bits, terms.empty() ? scale.shift : terms.front().position);
    const int bits = end - rest.position;
    const SplitNumber parts = SplitAt(rewriter, rest.value, bits);
    // Only the last shift rounds to nearest. The others round down, for which they first take off a half.
    const int64_t offset = end == scale.shift ? 0 : -(int64_t{1} << (bits - 1));
    carry = AddPlain(rewriter, Function::kAdd, product(parts.low), offset, kInt32, {.scale = {1, bits}});
    rest = {parts.high, end, (rest.magnitude >> bits) + 1};
    if (terms.empty() || terms.front().position != end) continue;
    rest.value = AddPlain(rewriter, Function::kAdd, rest.value, terms.front().value, kInt32);
    rest.magnitude += terms.front().magnitude;
    terms = terms.subspan(1);
  }
  const ValueId total = product(rest.value);
  scale = {1, scale.shift - rest.position};
  stage.rounding = Rounding::kNatural;
  return rewriter.AddConvert(total, {.stage = std::move(stage)}, element);
}

}  // namespace

Replacement MultiplyByDigits(Rewriter& rewriter, const Draft& draft) {
  const ir::MatMul& op = *draft.As<ir::MatMul>();
  const size_t side = rewriter.type(draft.operands[0]).Elements() < rewriter.type(draft.operands[1]).Elements() ? 0 : 1;
  const int32_t zero_points[] = {op.lhs_zero_point, op.rhs_zero_point};
  const int64_t reach =
      (rewriter.RangeOf(draft.operands[1 - side]) - zero_points[1 - side]).Magnitude() * rewriter.shape(draft.x())[2];
  const int bits = std::min<int>(kRoomyBits + 1 - BitsOf(reach - 1), 14);
  const bool rounds_once =
      op.stage.rounding == Rounding::kNatural || (op.stage.rounding == Rounding::kDouble && op.stage.scale.shift < 32);
  if (rewriter.element(draft.operands[side]) != kInt16 || zero_points[side] != 0 || bits < 2 || !rounds_once ||
      op.stage.scale.multiplier > MaxOf(kUint16) || BitsOf(UnclampedRange(rewriter, draft).Magnitude()) > kRoomyBits) {
    return Unsupported(
        "the sums of this matrix product reach %d, and this NPU makes such sums only from at most 16,384 pairs of "
        "int16 values, with a 16-bit multiplier that brings them into int32; use int8 operands, or an Ethos-U85",
        AccumulatorRange(rewriter, draft).Magnitude());
  }
  std::vector<Term> terms = DigitsOf(rewriter, draft.operands[side], bits);
  for (Term& term : terms) {
    Draft sums = Restaged(draft, {}, kInt32);
    sums.operands[side] = term.value;
    term = {rewriter.Add(std::move(sums)), term.position, term.magnitude * reach};
  }
  return ScaleTerms(rewriter, terms, op.stage, draft.type.element);
}

}  // namespace markeb::passes
