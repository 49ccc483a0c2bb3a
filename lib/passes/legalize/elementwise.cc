// Elementwise operators: the functions, types and operand scalings that an NPU lacks, from those it has.
#include "ir/text.h"
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

using enum Function;

const ir::Elementwise& ElementwiseAt(const Draft& draft) { return *draft.As<ir::Elementwise>(); }

ValueId WithStageOf(Rewriter& rewriter, const Draft& draft, ValueId accumulator) {
  return rewriter.AddConvert(accumulator, {.stage = ElementwiseAt(draft).stage}, draft.type.element);
}

// What `stage` makes of x, as `element`.
ValueId ReadAs(Rewriter& rewriter, ValueId x, const InputStage& stage, DataType element) {
  if (const auto factor = WholeFactor(stage); factor && *factor <= MaxOf(kInt32)) {
    if (*factor == 1) return Cast(rewriter, x, element, stage.zero_point);
    return rewriter.AddConvert(x, {stage.zero_point, {.scale = {static_cast<uint32_t>(*factor), 0}}}, element);
  }
  if (SizeOf(rewriter.element(x)) == 1) {
    return rewriter.Add(TableDraft(rewriter, x, kInt32, [&](int64_t value) {
      return Rescale((value - stage.zero_point) * (int64_t{1} << stage.left_shift), stage.scale, Rounding::kDouble);
    }));
  }
  const ValueId shifted = rewriter.AddConvert(x, {stage.zero_point, {.scale = {1U << stage.left_shift, 0}}}, kInt32);
  return rewriter.AddConvert(shifted, {.stage = {stage.scale, Rounding::kDouble}}, kInt32);
}

// Applies the input stages in operations of their own.
Replacement WidenOperands(Rewriter& rewriter, const Draft& draft, DataType element = kInt32) {
  Draft wide = draft;
  auto& op = std::get<ir::Elementwise>(wide.op);
  for (size_t i = 0; i < draft.operands.size(); ++i) {
    const InputStage& stage = i == 0 ? op.lhs : op.rhs;
    const Interval shifted =
        (rewriter.RangeOf(draft.operands[i]) - stage.zero_point) * (int64_t{1} << stage.left_shift);
    if (!shifted.Fits(kInt32) || Rescale(shifted.Magnitude() - 1, stage.scale, Rounding::kDouble) > MaxOf(kInt32)) {
      return Unsupported("an operand of %s leaves int32 with zero point %d and shift %d", ir::NameOf(draft.op),
                         stage.zero_point, stage.left_shift);
    }
    wide.operands[i] = ReadAs(rewriter, draft.operands[i], stage, element);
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
Replacement ExpandLogicalShift(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  const DataType input = rewriter.element(draft.x());
  ValueId x = Cast(rewriter, draft.x(), kInt32, op.lhs.zero_point);
  const ValueId amount = Cast(rewriter, draft.operands[1], kInt32, op.rhs.zero_point);
  const bool negative = rewriter.RangeOf(x).min < 0;
  if (negative && input != kInt32) {
    x = AddPlain(rewriter, kAdd, x, BySign(rewriter, x, int64_t{1} << (8 * SizeOf(input)), 0, 0), kInt32);
  }
  ValueId y = AddPlain(rewriter, kShiftRight, x, amount, kInt32, {.rounding = Rounding::kFloor});
  if (negative && input == kInt32) {
    // A negative number gains 2^(32 - amount), in two halves; with an amount of 0 that wraps to nothing.
    const ValueId moves = BySign(rewriter, amount, 0, 0, 1);
    const ValueId quarter = AddPlain(rewriter, kMul, BySign(rewriter, x, 1 << 30, 0, 0), moves, kInt32);
    const ValueId twice = AddPlain(rewriter, kSub, amount, BySign(rewriter, amount, 0, 0, 1), kInt32);
    const ValueId half = AddPlain(rewriter, kShiftRight, quarter, twice, kInt32);
    y = AddPlain(rewriter, kAdd, AddPlain(rewriter, kAdd, y, half, kInt32), half, kInt32);
  }
  return WithStageOf(rewriter, draft, y);
}

Replacement ExpandComparison(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  if (!IsComparison(op.function)) return kKeep;
  ir::Elementwise difference{kSub, op.lhs, op.rhs};
  SetTable(difference.stage, kInt8, [&](int64_t value) { return ir::Combine({op.function}, value, 0, kInt8); });
  return WithStageOf(rewriter, draft, rewriter.Add(std::move(difference), draft.operands, {kInt8, draft.type.shape}));
}

// b + (a - b) * mask could overflow; this order cannot.
ValueId ExpandWideExtreme(Rewriter& rewriter, const Draft& draft) {
  const ValueId a = draft.operands[0];
  const ValueId b = draft.operands[1];
  const bool maximum = ElementwiseAt(draft).function == kMax;
  OutputStage takes_a;
  SetTable(takes_a, kInt32, [&](int64_t difference) { return (difference > 0) == maximum; });
  const ValueId mask = AddPlain(rewriter, kSub, a, b, kInt32, std::move(takes_a));
  const ValueId from_b = AddPlain(rewriter, kSub, b, AddPlain(rewriter, kMul, b, mask, kInt32), kInt32);
  return WithStageOf(rewriter, draft,
                     AddPlain(rewriter, kAdd, from_b, AddPlain(rewriter, kMul, a, mask, kInt32), kInt32));
}

// Bitwise functions are arithmetic when the operands are truth values or masks.
Replacement ExpandBitwise(Rewriter& rewriter, const Draft& draft) {
  const Function function = ElementwiseAt(draft).function;
  const DataType input = rewriter.element(draft.x());
  const DataType wide = input == kInt32 ? kInt32 : kInt16;
  ValueId a = draft.operands.front();
  ValueId b = draft.operands.back();
  const auto negated = [&](ValueId x, int64_t from) { return AddPlain(rewriter, kSub, from, x, rewriter.element(x)); };
  if (function == kNot) {
    a = input == kUint8 ? Cast(rewriter, a, wide) : a;
    return WithStageOf(rewriter, draft, negated(a, -1));
  }
  const Interval mask{-1, 0};
  const Interval both = rewriter.RangeOf(a).Joined(rewriter.RangeOf(b));
  if (both.Within(mask) || both.Within({0, 1})) {
    const int64_t truth = both.min < 0 ? -1 : 1;
    ir::Elementwise pair{kAdd};
    if (input != kInt32) pair.lhs.left_shift = 1;
    if (input == kInt32) a = AddPlain(rewriter, kAdd, a, a, kInt32);
    SetTable(pair.stage, kInt8, [&](int64_t sum) {
      return ir::Combine({function}, (sum * truth >> 1 & 1) * truth, (sum & 1) * truth, kInt8);
    });
    return WithStageOf(rewriter, draft, rewriter.AddBinary(a, b, std::move(pair), kInt8));
  }
  if (function == kAnd && rewriter.RangeOf(a).Within(mask)) std::swap(a, b);
  if ((function == kAnd || function == kAndNot) && rewriter.RangeOf(b).Within(mask) && input != kUint8) {
    const ValueId keep = function == kAnd ? negated(b, 0) : AddPlain(rewriter, kAdd, b, 1, input);
    return WithStageOf(rewriter, draft, AddPlain(rewriter, kMul, a, keep, input));
  }
  return Unsupported("the U55 and U65 have no bitwise %s of whole numbers; use an Ethos-U85", ir::NameOf(draft.op));
}

Replacement ExpandLogic(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  if (op.function == kLogicalShiftRight) return ExpandLogicalShift(rewriter, draft);
  if ((op.function < kAnd || op.function > kXor) && op.function != kNot) return kKeep;
  const bool plain = op.lhs == InputStage{} && op.rhs == InputStage{};
  return plain ? ExpandBitwise(rewriter, draft) : WidenOperands(rewriter, draft);
}

// For a MIN and MAX that keep an 8- or 16-bit type and do not scale, and an ABS that keeps such a type.
Replacement ExpandSelection(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  const DataType input = rewriter.element(draft.x());
  if (op.function != kMin && op.function != kMax && op.function != kAbs) return kKeep;
  if (input == kInt32) {
    if (op.function != kAbs) return ExpandWideExtreme(rewriter, draft);
    return WithStageOf(rewriter, draft,
                       AddPlain(rewriter, kMul, draft.x(), BySign(rewriter, draft.x(), -1, 0, 1), kInt32));
  }
  if (draft.type.element == input && (op.function == kAbs || op.stage.scale == Scale{})) return kKeep;
  if (op.function != kAbs && op.lhs == op.rhs) {
    const ValueId stored = AddPlain(rewriter, op.function, draft.operands[0], draft.operands[1], input);
    return rewriter.AddConvert(stored, {op.lhs.zero_point, op.stage}, draft.type.element);
  }
  if (input == kInt16 && AccumulatorRange(rewriter, draft).Fits(kInt16)) return DetachStage(rewriter, draft, kInt16);
  return WidenOperands(rewriter, draft, SizeOf(input) == 1 ? kInt16 : kInt32);
}

// For shifts and a CLZ that read only int32, and of which only the right shift has an output stage.
Replacement ExpandShift(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  if (op.function != kShiftLeft && op.function != kShiftRight && op.function != kCountLeadingZeros) return kKeep;
  if (rewriter.element(draft.x()) != kInt32) return WidenOperands(rewriter, draft);
  if (op.function != kShiftRight) {
    const bool plain = draft.type.element == kInt32 && op.stage.lookup == Lookup::kNone;
    return plain ? kKeep : DetachStage(rewriter, draft);
  }
  if (!ShiftsByOneAmount(rewriter, draft)) return kKeep;
  OutputStage stage = op.stage;
  stage.scale = {1, static_cast<int32_t>(*UniformValue(rewriter, draft.operands[1]) & 31)};
  return rewriter.AddConvert(draft.x(), {.stage = std::move(stage)}, draft.type.element);
}

Replacement LegalizeDivision(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  if (op.function != kDiv) return kKeep;
  if (!rewriter.has().division) return Unsupported("the U55 and U65 cannot divide; use an Ethos-U85");
  if (rewriter.element(draft.x()) != kInt32) return WidenOperands(rewriter, draft);
  return op.stage.zero_point != 0 ? DetachStage(rewriter, draft) : kKeep;
}

Replacement LegalizeNarrowOperands(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  const DataType input = rewriter.element(draft.x());
  if (input == kInt32) return kKeep;
  // A left shift is cut to the input's width.
  const bool loses_bits = op.function == kShiftLeft && !(op.stage.wrap && draft.type.element == input);
  const bool scales_fit = rewriter.has().separate_operand_scales
                              ? FitsSeparateScale(op.lhs) && FitsSeparateScale(op.rhs)
                              : FitsJointScaling(op, input, draft.type.element);
  return scales_fit && !loses_bits && op.function != kCountLeadingZeros ? kKeep : WidenOperands(rewriter, draft);
}

// Many functions ignore all or part of the output scale.
Replacement LegalizeOutputScale(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  const Scale scale = op.stage.scale;
  if (scale == Scale{}) return kKeep;
  if (IsUnit(scale)) return rewriter.Add(Rescaled(draft, {}, op.stage.rounding));
  const bool wide_input = rewriter.element(draft.x()) == kInt32;
  const bool scales = op.function == kAdd || op.function == kSub || op.function == kMul || op.function == kAbs ||
                      (rewriter.has().general_selections && (op.function == kMin || op.function == kMax));
  const bool multiplies = rewriter.has().int32_multiplier ? !(wide_input && op.function == kMul)
                                                          : !wide_input && draft.type.element != kInt32;
  if (scales && (multiplies || scale.multiplier == 1)) return kKeep;
  const int bits = std::countr_zero(scale.multiplier);
  if (scales && std::has_single_bit(scale.multiplier) && bits <= scale.shift &&
      (op.stage.rounding != Rounding::kDouble || scale.shift <= 31)) {
    return rewriter.Add(Rescaled(draft, {1, scale.shift - bits}, op.stage.rounding));
  }
  return DetachStage(rewriter, draft);
}

Replacement LegalizeOperands(Rewriter& rewriter, const Draft& draft) {
  const ir::Elementwise& op = ElementwiseAt(draft);
  const DataType input = rewriter.element(draft.x());
  if (input != kUint16 && TakesZeroPoint(rewriter, input, op.lhs.zero_point) &&
      (!IsBinary(op.function) || TakesZeroPoint(rewriter, input, op.rhs.zero_point))) {
    return kKeep;
  }
  return op.function == kLogicalShiftRight ? ExpandLogicalShift(rewriter, draft) : WidenOperands(rewriter, draft);
}

Replacement BroadcastOneOperand(Rewriter& rewriter, const Draft& draft) {
  const auto is_full = [&](ValueId x) { return rewriter.graph().type(x).shape == draft.type.shape; };
  if (std::any_of(draft.operands.begin(), draft.operands.end(), is_full)) return kKeep;
  Draft full = draft;
  ValueId& larger = full.operands[rewriter.type(draft.operands[1]).Elements() > rewriter.type(draft.x()).Elements()];
  larger = rewriter.AddBroadcast(larger, draft.type.shape);
  return rewriter.Add(std::move(full));
}

}  // namespace

Replacement LegalizeElementwise(Rewriter& rewriter, const Draft& draft) {
  constexpr Rule kSteps[] = {LegalizeOperands,
                             LegalizeDivision,
                             Lacking<&Capabilities::bitwise_logic, ExpandLogic>,
                             Lacking<&Capabilities::comparisons, ExpandComparison>,
                             Lacking<&Capabilities::general_selections, ExpandSelection>,
                             Lacking<&Capabilities::general_shifts, ExpandShift>,
                             LegalizeNarrowOperands,
                             LegalizeOutputScale,
                             Lacking<&Capabilities::two_way_broadcast, BroadcastOneOperand>};
  return draft.As<ir::Elementwise>() ? rewriter.Try(kSteps, draft) : kKeep;
}

}  // namespace markeb::passes
