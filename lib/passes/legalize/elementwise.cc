// Elementwise operators: the functions, types and operand scalings that an NPU lacks, from those it has.
#include "ir/text.h"
#include "passes/emit.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

using enum Function;

const ir::Elementwise& ElementwiseAt(const Site& site) { return *site.As<ir::Elementwise>(); }

ValueId WithStageOf(Rewriter& rewriter, const Site& site, ValueId accumulator) {
  return rewriter.AddConvert(accumulator, {0, ElementwiseAt(site).stage}, site.type.element);
}

// What `stage` makes of x, as `element`.
ValueId ReadAs(Rewriter& rewriter, ValueId x, const InputStage& stage, DataType element) {
  if (const auto factor = WholeFactor(stage); factor && *factor <= MaxOf(kInt32)) {
    if (*factor == 1) return Cast(rewriter, x, element, stage.zero_point);
    return rewriter.AddConvert(x, {stage.zero_point, {.scale = {static_cast<uint32_t>(*factor), 0}}}, element);
  }
  if (SizeOf(rewriter.element(x)) == 1) {
    return rewriter.Add(TableSite(rewriter, x, kInt32, [&](int64_t value) {
      return Rescale((value - stage.zero_point) * (int64_t{1} << stage.left_shift), stage.scale, Rounding::kDouble);
    }));
  }
  const ValueId shifted = rewriter.AddConvert(x, {stage.zero_point, {.scale = {1U << stage.left_shift, 0}}}, kInt32);
  return rewriter.AddConvert(shifted, {.stage = {stage.scale, Rounding::kDouble}}, kInt32);
}

// Applies the input stages in operations of their own.
Replacement WidenOperands(Rewriter& rewriter, const Site& site, DataType element = kInt32) {
  Site wide = site;
  auto& op = std::get<ir::Elementwise>(wide.op);
  for (size_t i = 0; i < site.operands.size(); ++i) {
    const InputStage& stage = i == 0 ? op.lhs : op.rhs;
    const Interval shifted = (rewriter.RangeOf(site.operands[i]) - stage.zero_point) * (int64_t{1} << stage.left_shift);
    if (!shifted.Fits(kInt32) || Rescale(shifted.Magnitude() - 1, stage.scale, Rounding::kDouble) > MaxOf(kInt32)) {
      return Unsupported("an operand of %s leaves int32 with zero point %d and shift %d", ir::NameOf(site.op),
                         stage.zero_point, stage.left_shift);
    }
    wide.operands[i] = ReadAs(rewriter, site.operands[i], stage, element);
  }
  op.lhs = op.rhs = {};
  return rewriter.Add(std::move(wide));
}

// Without separate operand scales: two 16-bit factors, or one scale after a fixed shift, with the other operand halved.
bool FitsJointScaling(const ir::Elementwise& op, DataType input, DataType output) {
  const auto lhs = WholeFactor(op.lhs);
  const auto rhs = WholeFactor(op.rhs);
  if (output == kInt32) return lhs == 1 && rhs == 1;
  if (lhs && rhs && std::max(*lhs, *rhs) <= 65535) return true;
  const int hidden_shift = SizeOf(input) == 1 ? 20 : 15;
  const auto scales = [&](const InputStage& stage) {
    return stage.left_shift == hidden_shift && stage.scale.shift >= hidden_shift && stage.scale.shift <= 63;
  };
  return (scales(op.lhs) && rhs == 1 << (hidden_shift - 1)) || (scales(op.rhs) && lhs == 1 << (hidden_shift - 1));
}

bool FitsSeparateScale(const InputStage& stage) {
  if (const auto factor = WholeFactor(stage)) return *factor <= MaxOf(kInt32);
  return stage.scale.multiplier <= MaxOf(kInt32) && Interval{0, 63}.Contains(stage.scale.shift - stage.left_shift);
}

// Both shifts read the amount as an element, so the data's sign and width must be settled first.
Replacement ExpandLogicalShift(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  const DataType input = rewriter.element(site.x());
  ValueId x = Cast(rewriter, site.x(), kInt32, op.lhs.zero_point);
  const ValueId amount = Cast(rewriter, site.operands[1], kInt32, op.rhs.zero_point);
  const bool negative = rewriter.RangeOf(x).min < 0;
  if (negative && input != kInt32) {
    x = Binary(rewriter, kAdd, x, BySign(rewriter, x, int64_t{1} << (8 * SizeOf(input)), 0, 0), kInt32);
  }
  ValueId y = Binary(rewriter, kShiftRight, x, amount, kInt32, {.rounding = Rounding::kFloor});
  if (negative && input == kInt32) {
    // A negative number gains 2^(32 - amount), in two halves; with an amount of 0 that wraps to nothing.
    const ValueId quarter =
        Binary(rewriter, kMul, BySign(rewriter, x, 1 << 30, 0, 0), BySign(rewriter, amount, 0, 0, 1), kInt32);
    const ValueId twice = Binary(rewriter, kSub, amount, BySign(rewriter, amount, 0, 0, 1), kInt32);
    const ValueId half = Binary(rewriter, kShiftRight, quarter, twice, kInt32);
    y = Binary(rewriter, kAdd, Binary(rewriter, kAdd, y, half, kInt32), half, kInt32);
  }
  return WithStageOf(rewriter, site, y);
}

// A product with 2^(30 - amount) rounds as the shift does, and takes negative numbers on every NPU.
ValueId ShiftByProduct(Rewriter& rewriter, ValueId x, ValueId amount) {
  const ValueId factor = Binary(rewriter, kShiftRight, ScalarLike(rewriter, amount, 1 << 30), amount, kInt32);
  return Binary(rewriter, kMul, x, factor, kInt32, {.scale = {1, 30}});
}

// Where the offset saturates, the result is right all the same.
ValueId FloorByProduct(Rewriter& rewriter, ValueId x, ValueId amount) {
  const ValueId unit = Binary(rewriter, kShiftLeft, ScalarLike(rewriter, amount, -1), amount, kInt32);
  const ValueId offset = rewriter.AddConvert(unit, {.stage = {.scale = {1, 1}}}, kInt32);
  return ShiftByProduct(rewriter, Binary(rewriter, kAdd, x, offset, kInt32), amount);
}

// From products that round to nearest. An amount that may be 31 is taken in two halves.
ValueId ShiftByProducts(Rewriter& rewriter, const Site& site) {
  ValueId x = site.x();
  ValueId amount = site.operands[1];
  const Rounding rounding = ElementwiseAt(site).stage.rounding;
  if (rounding == Rounding::kSymmetric) {
    const ValueId offset =
        Binary(rewriter, kMul, BySign(rewriter, x, -1, 0, 0), BySign(rewriter, amount, 0, 0, 1), kInt32);
    x = Binary(rewriter, kAdd, x, offset, kInt32);
  }
  if (rewriter.RangeOf(amount).max > 30) {
    const ValueId upper_half = rewriter.AddConvert(amount, {.stage = {.scale = {1, 1}}}, kInt32);
    x = FloorByProduct(rewriter, x, Binary(rewriter, kSub, amount, upper_half, kInt32));
    amount = upper_half;
  }
  return WithStageOf(rewriter, site,
                     (rounding == Rounding::kFloor ? FloorByProduct : ShiftByProduct)(rewriter, x, amount));
}

Replacement ExpandComparison(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  if (!IsComparison(op.function)) return kKeep;
  ir::Elementwise difference{kSub, op.lhs, op.rhs};
  SetTable(difference.stage, kInt8, [&](int64_t value) { return ir::Combine({op.function}, value, 0, kInt8); });
  return WithStageOf(rewriter, site, rewriter.Add(std::move(difference), site.operands, {kInt8, site.type.shape}));
}

// b + (a - b) * mask could overflow; this order cannot.
ValueId ExpandWideExtreme(Rewriter& rewriter, const Site& site) {
  const ValueId a = site.operands[0];
  const ValueId b = site.operands[1];
  const bool maximum = ElementwiseAt(site).function == kMax;
  OutputStage takes_a;
  SetTable(takes_a, kInt32, [&](int64_t difference) { return (difference > 0) == maximum; });
  const ValueId mask = Binary(rewriter, kSub, a, b, kInt32, std::move(takes_a));
  const ValueId from_b = Binary(rewriter, kSub, b, Binary(rewriter, kMul, b, mask, kInt32), kInt32);
  return WithStageOf(rewriter, site, Binary(rewriter, kAdd, from_b, Binary(rewriter, kMul, a, mask, kInt32), kInt32));
}

// Bitwise functions are arithmetic when the operands are truth values or masks.
Replacement ExpandBitwise(Rewriter& rewriter, const Site& site) {
  const Function function = ElementwiseAt(site).function;
  const DataType input = rewriter.element(site.x());
  const DataType wide = input == kInt32 ? kInt32 : kInt16;
  ValueId a = site.operands.front();
  ValueId b = site.operands.back();
  const auto negated = [&](ValueId x, int64_t from) {
    return Binary(rewriter, kSub, ScalarLike(rewriter, x, from), x, rewriter.element(x));
  };
  if (function == kNot) {
    a = input == kUint8 ? Cast(rewriter, a, wide) : a;
    return WithStageOf(rewriter, site, negated(a, -1));
  }
  const Interval mask{-1, 0};
  const Interval both = rewriter.RangeOf(a).Joined(rewriter.RangeOf(b));
  if (both.Within(mask) || both.Within({0, 1})) {
    const int64_t truth = both.min < 0 ? -1 : 1;
    ir::Elementwise pair{kAdd};
    if (input != kInt32) pair.lhs.left_shift = 1;
    if (input == kInt32) a = Binary(rewriter, kAdd, a, a, kInt32);
    SetTable(pair.stage, kInt8, [&](int64_t sum) {
      return ir::Combine({function}, (sum * truth >> 1 & 1) * truth, (sum & 1) * truth, kInt8);
    });
    return WithStageOf(rewriter, site, rewriter.AddBinary(a, b, std::move(pair), kInt8));
  }
  if (function == kAnd && rewriter.RangeOf(a).Within(mask)) std::swap(a, b);
  if ((function == kAnd || function == kAndNot) && rewriter.RangeOf(b).Within(mask) && input != kUint8) {
    const ValueId keep =
        function == kAnd ? negated(b, 0) : Binary(rewriter, kAdd, b, ScalarLike(rewriter, b, 1), input);
    return WithStageOf(rewriter, site, Binary(rewriter, kMul, a, keep, input));
  }
  return Unsupported("the U55 and U65 have no bitwise %s of whole numbers; use an Ethos-U85", ir::NameOf(site.op));
}

Replacement ExpandLogic(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  if (op.function == kLogicalShiftRight) return ExpandLogicalShift(rewriter, site);
  if ((op.function < kAnd || op.function > kXor) && op.function != kNot) return kKeep;
  const bool plain = op.lhs == InputStage{} && op.rhs == InputStage{};
  return plain ? ExpandBitwise(rewriter, site) : WidenOperands(rewriter, site);
}

// For a MIN and MAX that keep an 8- or 16-bit type and do not scale, and an ABS that keeps such a type.
Replacement ExpandSelection(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  const DataType input = rewriter.element(site.x());
  if (op.function != kMin && op.function != kMax && op.function != kAbs) return kKeep;
  if (input == kInt32) {
    if (op.function != kAbs) return ExpandWideExtreme(rewriter, site);
    return WithStageOf(rewriter, site, Binary(rewriter, kMul, site.x(), BySign(rewriter, site.x(), -1, 0, 1), kInt32));
  }
  if (site.type.element == input && (op.function == kAbs || op.stage.scale == Scale{})) return kKeep;
  if (op.function != kAbs && op.lhs == op.rhs) {
    const ValueId stored = Binary(rewriter, op.function, site.operands[0], site.operands[1], input);
    return rewriter.AddConvert(stored, {op.lhs.zero_point, op.stage}, site.type.element);
  }
  if (input == kInt16 && AccumulatorRange(rewriter, site).Fits(kInt16)) return DetachStage(rewriter, site, kInt16);
  return WidenOperands(rewriter, site, SizeOf(input) == 1 ? kInt16 : kInt32);
}

// For shifts and a CLZ that read only int32, and of which only the right shift has an output stage.
Replacement ExpandShift(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  if (op.function != kShiftLeft && op.function != kShiftRight && op.function != kCountLeadingZeros) return kKeep;
  if (rewriter.element(site.x()) != kInt32) return WidenOperands(rewriter, site);
  if (op.function != kShiftRight) {
    const bool plain = site.type.element == kInt32 && op.stage.lookup == Lookup::kNone;
    return plain ? kKeep : DetachStage(rewriter, site);
  }
  if (const auto amount = UniformValue(rewriter, site.operands[1]);
      amount && IsUnit(op.stage.scale) && rewriter.shape(site.x()) == site.type.shape) {
    OutputStage stage = op.stage;
    stage.scale = {1, static_cast<int32_t>(*amount & 31)};
    return rewriter.AddConvert(site.x(), {0, std::move(stage)}, site.type.element);
  }
  // ExpandSignedShift has taken the computed shifts of values that may be negative, whatever their range says.
  const Interval range = rewriter.RangeOf(site.x());
  const bool known_amounts = rewriter.Producer<ir::Constant>(site.operands[1]) != nullptr;
  const bool negative = range.min < 0 && (known_amounts || range.Fits(kInt16));
  const bool directed = op.stage.rounding == Rounding::kFloor || op.stage.rounding == Rounding::kSymmetric;
  return negative || directed ? ShiftByProducts(rewriter, site) : kKeep;
}

Replacement LegalizeDivision(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  if (op.function != kDiv) return kKeep;
  if (!rewriter.has().division) return Unsupported("the U55 and U65 cannot divide; use an Ethos-U85");
  if (rewriter.element(site.x()) != kInt32) return WidenOperands(rewriter, site);
  return op.stage.zero_point != 0 ? DetachStage(rewriter, site) : kKeep;
}

Replacement LegalizeNarrowOperands(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  const DataType input = rewriter.element(site.x());
  if (input == kInt32) return kKeep;
  // A left shift is cut to the input's width.
  const bool loses_bits = op.function == kShiftLeft && !(op.stage.wrap && site.type.element == input);
  const bool scales_fit = rewriter.has().separate_operand_scales
                              ? FitsSeparateScale(op.lhs) && FitsSeparateScale(op.rhs)
                              : FitsJointScaling(op, input, site.type.element);
  return scales_fit && !loses_bits && op.function != kCountLeadingZeros ? kKeep : WidenOperands(rewriter, site);
}

// Many functions ignore all or part of the output scale.
Replacement LegalizeOutputScale(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  const Scale scale = op.stage.scale;
  if (scale == Scale{}) return kKeep;
  if (IsUnit(scale)) return rewriter.Add(Rescaled(site, {}, op.stage.rounding));
  const bool wide_input = rewriter.element(site.x()) == kInt32;
  const bool scales = op.function == kAdd || op.function == kSub || op.function == kMul || op.function == kAbs ||
                      (rewriter.has().general_selections && (op.function == kMin || op.function == kMax));
  const bool multiplies = rewriter.has().int32_multiplier ? !(wide_input && op.function == kMul)
                                                          : !wide_input && site.type.element != kInt32;
  if (scales && (multiplies || scale.multiplier == 1)) return kKeep;
  const int bits = std::countr_zero(scale.multiplier);
  if (scales && std::has_single_bit(scale.multiplier) && bits <= scale.shift &&
      (op.stage.rounding != Rounding::kDouble || scale.shift <= 31)) {
    return rewriter.Add(Rescaled(site, {1, scale.shift - bits}, op.stage.rounding));
  }
  return DetachStage(rewriter, site);
}

Replacement LegalizeOperands(Rewriter& rewriter, const Site& site) {
  const ir::Elementwise& op = ElementwiseAt(site);
  const DataType input = rewriter.element(site.x());
  if (input != kUint16 && TakesZeroPoint(rewriter, input, op.lhs.zero_point) &&
      (!IsBinary(op.function) || TakesZeroPoint(rewriter, input, op.rhs.zero_point))) {
    return kKeep;
  }
  return op.function == kLogicalShiftRight ? ExpandLogicalShift(rewriter, site) : WidenOperands(rewriter, site);
}

Replacement BroadcastOneOperand(Rewriter& rewriter, const Site& site) {
  const auto is_full = [&](ValueId x) { return rewriter.graph().type(x).shape == site.type.shape; };
  if (std::any_of(site.operands.begin(), site.operands.end(), is_full)) return kKeep;
  Site full = site;
  ValueId& larger = full.operands[rewriter.type(site.operands[1]).Elements() > rewriter.type(site.x()).Elements()];
  larger = rewriter.AddBroadcast(larger, site.type.shape);
  return rewriter.Add(std::move(full));
}

}  // namespace

Replacement LegalizeElementwise(Rewriter& rewriter, const Site& site) {
  constexpr Rule kSteps[] = {LegalizeOperands,
                             LegalizeDivision,
                             Lacking<&Capabilities::bitwise_logic, ExpandLogic>,
                             Lacking<&Capabilities::comparisons, ExpandComparison>,
                             Lacking<&Capabilities::general_selections, ExpandSelection>,
                             Lacking<&Capabilities::general_shifts, ExpandShift>,
                             LegalizeNarrowOperands,
                             LegalizeOutputScale,
                             Lacking<&Capabilities::two_way_broadcast, BroadcastOneOperand>};
  return site.As<ir::Elementwise>() ? rewriter.Try(kSteps, site) : kKeep;
}

}  // namespace markeb::passes
