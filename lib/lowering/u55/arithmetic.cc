#include "lowering/u55/arithmetic.h"

#include "lowering/stream/envelope.h"
#include "lowering/stream/scaling.h"
#include "lowering/stream/setup.h"

namespace markeb::lowering::u55 {
namespace {

using isa::u55::ElementwiseMode;
using isa::u55::OperandScaling;
using isa::u55::PoolMode;

Arithmetic Pooling(PoolMode mode, Scale scale, Rounding rounding) {
  return {.start = isa::ShortCommand(isa::kOpPool, static_cast<int>(mode)), .scale = scale, .rounding = rounding};
}

StatusOr<Arithmetic> Convolution(const KernelOperation& op) {
  if (SizeOf(op.ifm.map.type) > 2) return UnsupportedTypes("a convolution", op);
  MARKEB_RETURN_IF_ERROR(CheckRange("the dilated kernel's height", op.window.y.Extent(), 1, 64));
  MARKEB_RETURN_IF_ERROR(CheckRange("the dilated kernel's area", op.window.y.Extent() * op.window.x.Extent(), 1, 4096));
  MARKEB_RETURN_IF_ERROR(CheckPadding(op.window, 31, 32));
  return Arithmetic{.start = {op.function == Function::kConvolution ? isa::kOpConv : isa::kOpDepthwise},
                    .global_scale = false,
                    .rounding = op.stage->rounding};
}

StatusOr<Arithmetic> DepthSum(const target::Npu& npu, const KernelOperation& op) {
  MARKEB_RETURN_IF_ERROR(CheckRange("the zero point of a sum over depth", op.ifm.stage.zero_point, 0, 0));
  if (op.ifm.map.layout == Layout::kBricks && (SizeOf(op.ifm.map.type) == 4 || npu.cores > 1)) {
    return Unsupported("a sum over depth cannot read bricks of %s on %s", NameOf(op.ifm.map.type), npu.name);
  }
  return Pooling(PoolMode::kReduceSum, op.stage->scale, op.stage->rounding);
}

// The pad registers decide whether the hardware divides.
StatusOr<Arithmetic> Average(const KernelOperation& op) {
  MARKEB_RETURN_IF_ERROR(CheckUnscaled("an average", op.stage->scale));
  if (!IsPadded(op.window)) {
    MARKEB_ASSIGN_OR_RETURN(const Scale reciprocal, Reciprocal(op, 32));
    return Pooling(PoolMode::kAverage, reciprocal, Rounding::kNatural);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("a padded average's height", op.window.y.taps, 1, 8));
  MARKEB_RETURN_IF_ERROR(CheckRange("a padded average's width", op.window.x.taps, 1, 8));
  MARKEB_RETURN_IF_ERROR(CheckPadding(op.window, 3, op.window.upscale == Upscale::kNone ? 4 : 7));
  return Pooling(PoolMode::kAverage, {}, Rounding::kNatural);
}

StatusOr<Arithmetic> WindowPool(const KernelOperation& op) {
  const int64_t area = AreaOf(op.window);
  const bool may_convert = area == 1 && op.function != Function::kMaxPool;
  if (SizeOf(op.ifm.map.type) > 2 || (op.ofm.type != op.ifm.map.type && !may_convert)) {
    return UnsupportedTypes("this pooling", op);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("the pooling window's height", op.window.y.taps, 1, 256));
  MARKEB_RETURN_IF_ERROR(CheckRange("the pooling window's area", area, 1, 65536));
  if (op.function == Function::kMaxPool) {
    MARKEB_RETURN_IF_ERROR(CheckUnscaled("a maximum", op.stage->scale));
    MARKEB_RETURN_IF_ERROR(CheckPadding(op.window, 127, 128));
    return Pooling(PoolMode::kMax, {}, Rounding::kNatural);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("the largest sum", area * LargestMagnitude(op.ifm), 0, int64_t{1} << 31));
  if (op.function == Function::kAveragePool) return Average(op);
  if (IsPadded(op.window)) return Unsupported("a sum cannot be padded: the hardware would divide it");
  return Pooling(PoolMode::kAverage, op.stage->scale, op.stage->rounding);
}

// The hardware shifts the scaled operand left by `headroom` first, and rounds twice.
std::optional<Scale> WideScale(const InputStage& stage, int headroom) {
  const int shift = stage.scale.shift - headroom;
  if (stage.left_shift == headroom && shift >= 0 && shift <= 63) return Scale{stage.scale.multiplier, shift};
  if (const std::optional<int64_t> factor = WholeFactor(stage)) return Scale{static_cast<uint32_t>(*factor), 0};
  return std::nullopt;
}

StatusOr<OperandScales> ScaleOperands(const KernelOperation& op) {
  const InputStage& a = op.reversed_operands ? op.ifm2->stage : op.ifm.stage;
  const InputStage& b = op.reversed_operands ? op.ifm.stage : op.ifm2->stage;
  const int64_t a_factor = WholeFactor(a).value_or(-1);
  const int64_t b_factor = WholeFactor(b).value_or(-1);
  if (SizeOf(op.ofm.type) == 4 && (a_factor != 1 || b_factor != 1)) {
    return Unsupported("ADD and SUB cannot scale their inputs when the output has 32 bits");
  }
  if (a_factor >= 0 && a_factor <= 0xFFFF && b_factor >= 0 && b_factor <= 0xFFFF) {
    return OperandScales{OperandScaling::kBoth16, {static_cast<uint32_t>(a_factor), 0}, b_factor};
  }
  const int headroom = SizeOf(op.ifm.map.type) == 1 ? 20 : 15;
  const int64_t fixed_factor = int64_t{1} << (headroom - 1);
  if (const std::optional<Scale> scale = WideScale(a, headroom); scale && b_factor == fixed_factor) {
    return OperandScales{OperandScaling::kFirst32, *scale};
  }
  if (const std::optional<Scale> scale = WideScale(b, headroom); scale && a_factor == fixed_factor) {
    return OperandScales{OperandScaling::kSecond32, *scale};
  }
  return Unsupported(
      "ADD and SUB need two whole factors below 65536, or one of 2^%d and a scale after a shift by %d; the inputs "
      "have %d / 2^%d after %d, and %d / 2^%d after %d",
      headroom - 1, headroom, a.scale.multiplier, a.scale.shift, a.left_shift, b.scale.multiplier, b.scale.shift,
      b.left_shift);
}

enum class Types : uint8_t { kAny, kNarrowAndSame, kFrom32, kBoth32 };

struct ElementwiseRule {
  Function function;
  ElementwiseMode mode;
  const char* name;
  Types types;
  bool scales;
};

constexpr ElementwiseRule kElementwiseRules[] = {
    {Function::kMul, ElementwiseMode::kMul, "MUL", Types::kAny, true},
    {Function::kAdd, ElementwiseMode::kAdd, "ADD", Types::kAny, true},
    {Function::kSub, ElementwiseMode::kSub, "SUB", Types::kAny, true},
    {Function::kMin, ElementwiseMode::kMin, "MIN", Types::kNarrowAndSame, false},
    {Function::kMax, ElementwiseMode::kMax, "MAX", Types::kNarrowAndSame, false},
    {Function::kAbs, ElementwiseMode::kAbs, "ABS", Types::kNarrowAndSame, true},
    {Function::kCountLeadingZeros, ElementwiseMode::kClz, "CLZ", Types::kBoth32, false},
    {Function::kShiftRight, ElementwiseMode::kShr, "SHR", Types::kFrom32, false},
    {Function::kShiftLeft, ElementwiseMode::kShl, "SHL", Types::kBoth32, false},
};

bool Allows(Types types, DataType input, DataType output) {
  if (types == Types::kNarrowAndSame) return SizeOf(input) <= 2 && input == output;
  if (types == Types::kBoth32 && SizeOf(output) != 4) return false;
  return types == Types::kAny || SizeOf(input) == 4;
}

StatusOr<Arithmetic> Elementwise(const KernelOperation& op, const ElementwiseRule& rule) {
  if (!Allows(rule.types, op.ifm.map.type, op.ofm.type)) return UnsupportedTypes(rule.name, op);
  if (op.ifm.scalar || op.ifm.map.shape != op.shape) return Unsupported("only one operand can be broadcast");
  const bool wide_input = SizeOf(op.ifm.map.type) == 4;
  if (wide_input && op.ifm2 && op.ifm2->scalar) return Unsupported("a 32-bit operand must be in memory");

  Arithmetic result = {.start = isa::ShortCommand(isa::kOpElementwise, static_cast<int>(rule.mode)),
                       .global_scale = rule.scales,
                       .rounding = op.stage->rounding};
  if (!rule.scales) {
    MARKEB_RETURN_IF_ERROR(CheckUnscaled(rule.name, op.stage->scale));
  } else if (wide_input || SizeOf(op.ofm.type) == 4) {
    MARKEB_ASSIGN_OR_RETURN(result.scale, ShiftOnly("a 32-bit elementwise operation", *op.stage));
  } else {
    result.scale = op.stage->scale;
  }
  if (op.function == Function::kAdd || op.function == Function::kSub) {
    MARKEB_ASSIGN_OR_RETURN(result.operands, ScaleOperands(op));
  }
  return result;
}

}  // namespace

StatusOr<Arithmetic> ArithmeticOf(const target::Npu& npu, const KernelOperation& op) {
  for (DataType type : {op.ifm.map.type, op.ofm.type}) {
    if (type == DataType::kUint16 || type == DataType::kInt64) return Unsupported("only a U85 has %s", NameOf(type));
  }
  if (HasWeights(op.function)) return Convolution(op);
  if (op.function == Function::kDepthSum) return DepthSum(npu, op);
  if (op.function == Function::kMaxPool || op.function == Function::kSumPool || op.function == Function::kAveragePool) {
    return WindowPool(op);
  }
  for (const ElementwiseRule& rule : kElementwiseRules) {
    if (rule.function == op.function) return Elementwise(op, rule);
  }
  return Unsupported("only a U85 has this operation");
}

}  // namespace markeb::lowering::u55
