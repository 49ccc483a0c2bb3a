#include "lowering/u85/arithmetic.h"

#include <bit>

#include "lowering/stream/envelope.h"
#include "lowering/stream/scaling.h"
#include "lowering/stream/setup.h"

namespace markeb::lowering::u85 {
namespace {

namespace hw = isa::u85;
using hw::ElementwiseMode;
using hw::PoolMode;

constexpr int kMultiplierBits = 31;
constexpr int kWideMultiplierBits = 15;  // With 48-bit accumulators.

// The same scale with a multiplier of at most `bits` bits.
StatusOr<Scale> Narrowed(Scale scale, Rounding rounding, int bits) {
  if (IsUnit(scale)) return Scale{};
  const int excess = static_cast<int>(std::bit_width(scale.multiplier)) - bits;
  if (excess <= 0) return scale;
  if (std::countr_zero(scale.multiplier) < excess || scale.shift < excess ||
      (rounding == Rounding::kDouble && scale.shift > 31)) {
    return Unsupported("the multiplier %d has more than %d bits", scale.multiplier, bits);
  }
  return Scale{scale.multiplier >> excess, scale.shift - excess};
}

bool IsMacType(DataType type) { return SizeOf(type) == 1 || type == DataType::kInt16; }

template <typename Mode>
Arithmetic Started(isa::Code code, Mode mode, Scale scale, Rounding rounding) {
  return {isa::ShortCommand(code, static_cast<int>(mode)), scale, rounding};
}

StatusOr<Arithmetic> WeightedSum(const KernelOperation& op) {
  if (!IsMacType(op.ifm.map.type)) return UnsupportedTypes("a convolution or a matrix product", op);
  const Rounding rounding = op.stage->rounding;
  if (op.function == Function::kConvolution) return Started(isa::kOpConv, 0, {}, rounding);
  if (op.function == Function::kDepthwise) return Started(isa::kOpDepthwise, 0, {}, rounding);
  if (op.ifm2->map.shape != Hwc{1, op.shape.c, op.ifm.map.shape.c} || op.reversed_operands) {
    return Internal("the operands of a matrix product do not match");
  }
  const int bits = SizeOf(op.ifm.map.type) == 2 ? kWideMultiplierBits : kMultiplierBits;
  MARKEB_ASSIGN_OR_RETURN(const Scale scale, Narrowed(op.stage->scale, rounding, bits));
  return Started(isa::kOpConv, hw::kConvWeightsFromIfm2, scale, rounding);
}

StatusOr<Arithmetic> WideCopy(const KernelOperation& op) {
  if (op.window != Window{}) return UnsupportedTypes("a sum over a window", op);
  if (op.ofm.chain_buffer) return Unsupported("a copy of 32- or 64-bit data cannot start a chain");
  const int bits = op.ifm.map.type == DataType::kInt64 ? kWideMultiplierBits : kMultiplierBits;
  MARKEB_ASSIGN_OR_RETURN(const Scale scale, Narrowed(op.stage->scale, op.stage->rounding, bits));
  Arithmetic result = Started(isa::kOpPool, PoolMode::kNone, scale, op.stage->rounding);
  result.loads_accumulators = true;
  return result;
}

StatusOr<Arithmetic> WindowSum(const KernelOperation& op) {
  const int64_t largest = AreaOf(op.window) * LargestMagnitude(op.ifm);
  MARKEB_RETURN_IF_ERROR(CheckRange("the largest sum", largest, 0, int64_t{1} << 31));
  if (op.function == Function::kSumPool) {
    return Started(isa::kOpPool, PoolMode::kSum, op.stage->scale, op.stage->rounding);
  }
  MARKEB_RETURN_IF_ERROR(CheckUnscaled("an average", op.stage->scale));
  if (!IsPadded(op.window)) {
    MARKEB_ASSIGN_OR_RETURN(const Scale reciprocal, Reciprocal(op, kMultiplierBits));
    return Started(isa::kOpPool, PoolMode::kSum, reciprocal, Rounding::kNatural);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("a padded average's height", op.window.y.taps, 1, 8));
  MARKEB_RETURN_IF_ERROR(CheckRange("a padded average's width", op.window.x.taps, 1, 8));
  return Started(isa::kOpPool, PoolMode::kAverage, {}, Rounding::kNatural);
}

// The accumulator holds the position above 16 other bits.
StatusOr<Arithmetic> ArgMax(const KernelOperation& op) {
  if (SizeOf(op.ofm.type) < 4) return UnsupportedTypes("an arg-max", op);
  MARKEB_RETURN_IF_ERROR(CheckUnscaled("an arg-max", op.stage->scale));
  MARKEB_RETURN_IF_ERROR(CheckRange("an arg-max's height", op.window.y.taps, 1, 1));
  MARKEB_RETURN_IF_ERROR(CheckRange("an arg-max's length", op.window.x.taps, 1, 32768));
  MARKEB_RETURN_IF_ERROR(CheckPadding(op.window, 0, 0));
  return Started(isa::kOpPool, PoolMode::kArgMaxX, {1, 16}, Rounding::kFloor);
}

StatusOr<Arithmetic> Pool(const KernelOperation& op) {
  const DataType type = op.ifm.map.type;
  const OutputStage& stage = *op.stage;
  if (op.function == Function::kSumPool && SizeOf(type) >= 4) return WideCopy(op);
  const bool extreme = op.function == Function::kMaxPool || op.function == Function::kMinPool;
  if (!IsMacType(type) && !(type == DataType::kInt32 && (extreme || op.function == Function::kDepthSum))) {
    return UnsupportedTypes("this pooling", op);
  }
  if (op.window.x.taps > 1) MARKEB_RETURN_IF_ERROR(CheckRange("the pooling window's height", op.window.y.taps, 1, 256));
  MARKEB_RETURN_IF_ERROR(CheckRange("the pooling window's area", AreaOf(op.window), 1, 65536));
  if (extreme) {
    const PoolMode mode = op.function == Function::kMaxPool ? PoolMode::kMax : PoolMode::kMin;
    return Started(isa::kOpPool, mode, stage.scale, stage.rounding);
  }
  if (op.function == Function::kArgMaxPool) return ArgMax(op);
  if (op.function != Function::kDepthSum) return WindowSum(op);
  MARKEB_RETURN_IF_ERROR(CheckRange("the zero point of a sum over depth", op.ifm.stage.zero_point, 0, 0));
  return Started(isa::kOpPool, PoolMode::kReduceSum, stage.scale, stage.rounding);
}

// The hardware shifts the result left by 16 first.
StatusOr<Arithmetic> Resize(const KernelOperation& op) {
  if (!IsMacType(op.ifm.map.type) || SizeOf(op.ofm.type) > 4) return UnsupportedTypes("a resize", op);
  MARKEB_RETURN_IF_ERROR(CheckRange("the zero point of a resize's input", op.ifm.stage.zero_point, 0, 0));
  MARKEB_ASSIGN_OR_RETURN(const Scale scale, ShiftOnly("a resize", *op.stage));
  MARKEB_RETURN_IF_ERROR(CheckRange("a resize's shift", scale.shift, 0, 31));
  const hw::ResizeMode mode =
      op.function == Function::kResizeBilinear ? hw::ResizeMode::kBilinear : hw::ResizeMode::kNearest;
  const Rounding rounding = op.stage->rounding == Rounding::kDouble ? Rounding::kNatural : op.stage->rounding;
  return Started(hw::kOpResize, mode, {1, scale.shift + 16}, rounding);
}

struct ElementwiseRule {
  Function function;
  ElementwiseMode mode;
  const char* name;
  bool scales;
};

constexpr ElementwiseRule kElementwiseRules[] = {
    {Function::kAdd, ElementwiseMode::kAdd, "ADD", true},
    {Function::kSub, ElementwiseMode::kSub, "SUB", true},
    {Function::kMul, ElementwiseMode::kMul, "MUL", true},
    {Function::kDiv, ElementwiseMode::kDiv, "DIV", false},
    {Function::kMin, ElementwiseMode::kMin, "MIN", true},
    {Function::kMax, ElementwiseMode::kMax, "MAX", true},
    {Function::kShiftLeft, ElementwiseMode::kShl, "SHL", false},
    {Function::kShiftRight, ElementwiseMode::kShr, "SHR", false},
    {Function::kLogicalShiftRight, ElementwiseMode::kLsr, "LSR", false},
    {Function::kEqual, ElementwiseMode::kEqual, "a comparison", false},
    {Function::kNotEqual, ElementwiseMode::kNotEqual, "a comparison", false},
    {Function::kGreater, ElementwiseMode::kGreater, "a comparison", false},
    {Function::kGreaterEqual, ElementwiseMode::kGreaterEqual, "a comparison", false},
    {Function::kAnd, ElementwiseMode::kAnd, "AND", false},
    {Function::kAndNot, ElementwiseMode::kAndNot, "AND_NOT", false},
    {Function::kOr, ElementwiseMode::kOr, "OR", false},
    {Function::kXor, ElementwiseMode::kXor, "XOR", false},
    {Function::kAbs, ElementwiseMode::kAbs, "ABS", true},
    {Function::kCountLeadingZeros, ElementwiseMode::kClz, "CLZ", true},
    {Function::kNot, ElementwiseMode::kNot, "NOT", false},
};

StatusOr<Arithmetic> Elementwise(const KernelOperation& op, const ElementwiseRule& rule) {
  const DataType type = op.ifm.map.type;
  const OutputStage& stage = *op.stage;
  if (SizeOf(type) > 4 || SizeOf(op.ofm.type) > 4) return UnsupportedTypes(rule.name, op);
  if (op.function == Function::kDiv && (type != DataType::kInt32 || stage.zero_point != 0)) {
    return Unsupported("DIV needs int32 inputs and zero points of 0");
  }
  if (op.function == Function::kShiftLeft && type != DataType::kInt32 && !(stage.wrap && op.ofm.type == type)) {
    return Unsupported("SHL cuts its result to the width of %s and cannot saturate", NameOf(type));
  }
  Scale scale = stage.scale;
  if (!rule.scales) MARKEB_RETURN_IF_ERROR(CheckUnscaled(rule.name, scale));
  if (op.function == Function::kMul && type == DataType::kInt32) {
    MARKEB_ASSIGN_OR_RETURN(scale, ShiftOnly("a 32-bit MUL", stage));
  }
  return Started(isa::kOpElementwise, rule.mode, scale, stage.rounding);
}

}  // namespace

StatusOr<Arithmetic> ArithmeticOf(const KernelOperation& op) {
  if (IsResize(op.function)) return Resize(op);
  for (const ElementwiseRule& rule : kElementwiseRules) {
    if (rule.function == op.function) return Elementwise(op, rule);
  }
  MARKEB_RETURN_IF_ERROR(CheckPadding(op.window, 127, 128));
  return IsPool(op.function) ? Pool(op) : WeightedSum(op);
}

StatusOr<ScaleFields> OutputScale(Scale scale, Rounding rounding) {
  // In the order of Rounding.
  constexpr hw::RoundingMode kModes[] = {hw::RoundingMode::kDoubleSymmetric, hw::RoundingMode::kNatural,
                                         hw::RoundingMode::kSymmetric, hw::RoundingMode::kTruncateToLower};
  MARKEB_ASSIGN_OR_RETURN(scale, Narrowed(scale, rounding, kMultiplierBits));
  MARKEB_RETURN_IF_ERROR(CheckRange("the scale's shift", scale.shift, 0, isa::kScaleShift.Max()));
  return ScaleFields{isa::kScaleShift(scale.shift) | hw::kScaleRounding(kModes[static_cast<int>(rounding)]),
                     scale.multiplier};
}

StatusOr<ScaleFields> InputScale(const InputStage& stage) {
  if (const std::optional<int64_t> factor = WholeFactor(stage); factor && *factor <= MaxOf(DataType::kInt32)) {
    return ScaleFields{0, static_cast<uint32_t>(*factor)};
  }
  // The left shift is not carried out: it shortens the right shift, and moves the first rounding.
  const int shift = stage.scale.shift - stage.left_shift;
  MARKEB_RETURN_IF_ERROR(CheckRange("an input's multiplier", stage.scale.multiplier, 0, MaxOf(DataType::kInt32)));
  MARKEB_RETURN_IF_ERROR(CheckRange("an input's left shift", stage.left_shift, 0, 30));
  MARKEB_RETURN_IF_ERROR(CheckRange("an input's net right shift", shift, 0, isa::kScaleShift.Max()));
  return ScaleFields{isa::kScaleShift(shift) | hw::kScaleDoubleRound(stage.left_shift), stage.scale.multiplier};
}

}  // namespace markeb::lowering::u85
