// Operators that reduce axes, and SOFTMAX.
#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

constexpr DataType kWord = DataType::kInt32;

StatusOr<Dims> ReducedAxes(const PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(Dims axes, part.Parameter(1, "axes"));
  if (part.input().shape.empty()) return Dims{};
  for (int64_t& axis : axes) axis = static_cast<int64_t>(NormalAxis(axis, part.input().rank()));
  return axes;
}

// Reduces `x`, or only applies the stage if the axes all have size 1.
Status WriteReduction(PartBuilder& part, const Dims& axes, ir::Reduce reduce) {
  const DataType element = ElementOf(part.output());
  const ValueId x = part.Read();
  if (part.input().ElementCount() > part.output().ElementCount()) {
    return part.Write(part.AddReduce(x, axes, std::move(reduce), element));
  }
  if (reduce.function != Function::kSumPool) return part.Write(x);
  return part.Write(part.AddConvert(x, {reduce.input_zero_point, std::move(reduce.stage)}, element));
}

// `real` is beta times the input's scale.
ir::Softmax ByteSoftmax(double real) {
  const Scale scale = ScaleOf(std::min(real * 0x1p26, 0x1p31 - 1));
  return {.exponentials = Tabulate(DataType::kInt8, kWord, [&](int32_t q) { return SoftmaxExp(q - 127, scale); })};
}

// The kernel's table spans the differences from -10 to 0.
ir::Softmax Int16Softmax(double real) {
  constexpr DataType kHalf = DataType::kInt16;
  const Affine unit{kHalf, 2.0f / 65535, 0};
  const auto exp = [](float x) { return static_cast<float>(std::exp(double{x})); };
  return {.exponentials = SampleTable({kHalf, 10.0f / 65535, 32767}, unit, exp),
          .scale = ScaleOf(real / (10.0 / 65535)),
          .reciprocals = SampleTable({kHalf, 1.0f / 65535, -32768}, unit, [](float x) { return 1 / (1 + x); })};
}

}  // namespace

Status ImportMeanOrSum(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(part));
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  if (input.type == kWord) return WriteReduction(part, axes, {Function::kSumPool});
  const int64_t count = part.input().ElementCount() / part.output().ElementCount();
  const double real = double{input.scale} / output.scale;
  OutputStage stage = part.StageFor(real, output);
  int32_t extra = 0;
  if (part.op.code == Builtin::kMean && count > 1) {
    const Scale scale = part.ScaleFor(real);
    extra = std::min(static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(count))) - 1, 62 - scale.shift);
    stage.scale = {static_cast<uint32_t>((int64_t{scale.multiplier} << extra) / count), scale.shift + extra};
    stage.rounding = Rounding::kDouble;
  }
  part.RequireHeadroom(std::ldexp(real, -extra), count * (MinOf(input.type) - input.zero_point),
                       count * (MaxOf(input.type) - input.zero_point));
  return WriteReduction(part, axes, {Function::kSumPool, input.zero_point, std::move(stage)});
}

Status ImportExtreme(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(part));
  if (SizeOf(ElementOf(part.input())) < 4 && part.input().type != TensorType::kBool &&
      AffineOf(part.input()) != AffineOf(part.output())) {
    return Unsupported("its input and output must have the same quantisation; put a QUANTIZE after it");
  }
  const bool least = part.op.code == Builtin::kReduceMin || part.op.code == Builtin::kReduceAll;
  return WriteReduction(part, axes, {least ? Function::kMinPool : Function::kMaxPool});
}

Status ImportArgExtreme(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(part));
  ValueId x = part.Read();
  const DataType type = part.element(x);
  const Tensor& output = part.output();
  if (part.input().shape[axes[0]] == 1) {
    return part.Write(part.AddBroadcast(part.AddScalar(ElementOf(output), 0, output.shape.size()), output.shape));
  }
  if (part.op.code == Builtin::kArgMin) x = ir::AddPlain(part, Function::kSub, MinOf(type) + MaxOf(type), x, type);
  return part.Write(part.AddReduce(x, axes, {Function::kArgMaxPool}, ElementOf(output)));
}

Status ImportSoftmax(PartBuilder& part) {
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  const bool wide = input.type == DataType::kInt16;
  // The kernels always span the output's range, and reject a file that says otherwise.
  const Affine wanted{SizeOf(output.type) == 1 ? input.type : output.type,
                      1.0f / static_cast<float>(wide ? 32768 : 1 << (8 * SizeOf(output.type))),
                      wide ? 0 : static_cast<int32_t>(MinOf(output.type))};
  if (output.type != wanted.type || (input.type == DataType::kUint8 && output.type != input.type) ||
      output.zero_point != wanted.zero_point || std::abs(output.scale / wanted.scale - 1) > 1e-3) {
    return Unsupported("its output has the scale %g and zero point %d; quantise it like its input, with %g and %d",
                       output.scale, output.zero_point, wanted.scale, wanted.zero_point);
  }
  if (part.input().shape.empty()) return Unsupported("its input is a scalar; give it an axis");
  const double real = double{part.options.beta} * input.scale;
  if (!(real > 0x1p-26) || (wide && real >= 4)) {
    return Unsupported("beta times its input scale is %g, beyond the kernel's range; calibrate the model again", real);
  }
  if (SizeOf(output.type) > 1) {
    part.RequireHeadroom(0, 0, part.input().shape.back() * (wide ? INT16_MAX : ir::Softmax::kLargestTerm));
  }
  return part.Write(
      part.Add(wide ? Int16Softmax(real) : ByteSoftmax(real), {part.Read()}, {output.type, part.input().shape}));
}

}  // namespace markeb::tflite
