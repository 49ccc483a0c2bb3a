// Operators that reduce axes, and SOFTMAX.
#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

constexpr DataType kWord = DataType::kInt32;

StatusOr<Dims> ReducedAxes(const Site& site) {
  MARKEB_ASSIGN_OR_RETURN(Dims axes, site.Parameter(1, "axes"));
  if (site.input().shape.empty()) return Dims{};
  for (int64_t& axis : axes) axis = static_cast<int64_t>(NormalAxis(axis, site.input().rank()));
  return axes;
}

// Reduces `x`, or only applies the stage if the axes all have size 1.
Status WriteReduction(Site& site, const Dims& axes, ir::Reduce reduce) {
  const DataType element = ElementOf(site.output());
  const ValueId x = site.Read();
  if (site.input().ElementCount() > site.output().ElementCount()) {
    return site.Write(site.AddReduce(x, axes, std::move(reduce), element));
  }
  if (reduce.function != Function::kSumPool) return site.Write(x);
  return site.Write(site.AddConvert(x, {reduce.input_zero_point, std::move(reduce.stage)}, element));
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

Status ImportMeanOrSum(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  const Affine input = AffineOf(site.input());
  const Affine output = AffineOf(site.output());
  if (input.type == kWord) return WriteReduction(site, axes, {Function::kSumPool});
  const int64_t count = site.input().ElementCount() / site.output().ElementCount();
  const double real = double{input.scale} / output.scale;
  OutputStage stage = site.StageFor(real, output);
  int32_t extra = 0;
  if (site.op.code == Builtin::kMean && count > 1) {
    const Scale scale = site.ScaleFor(real);
    extra = std::min(static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(count))) - 1, 62 - scale.shift);
    stage.scale = {static_cast<uint32_t>((int64_t{scale.multiplier} << extra) / count), scale.shift + extra};
    stage.rounding = Rounding::kDouble;
  }
  site.RequireHeadroom(std::ldexp(real, -extra), count * (MinOf(input.type) - input.zero_point),
                       count * (MaxOf(input.type) - input.zero_point));
  return WriteReduction(site, axes, {Function::kSumPool, input.zero_point, std::move(stage)});
}

Status ImportExtreme(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  if (SizeOf(ElementOf(site.input())) < 4 && site.input().type != TensorType::kBool &&
      AffineOf(site.input()) != AffineOf(site.output())) {
    return Unsupported("its input and output must have the same quantisation; put a QUANTIZE after it");
  }
  const bool least = site.op.code == Builtin::kReduceMin || site.op.code == Builtin::kReduceAll;
  return WriteReduction(site, axes, {least ? Function::kMinPool : Function::kMaxPool});
}

Status ImportArgExtreme(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  ValueId x = site.Read();
  const DataType type = site.element(x);
  const Tensor& output = site.output();
  if (site.input().shape[axes[0]] == 1) {
    return site.Write(site.AddBroadcast(site.AddScalar(ElementOf(output), 0, output.shape.size()), output.shape));
  }
  if (site.op.code == Builtin::kArgMin) x = ir::AddPlain(site, Function::kSub, MinOf(type) + MaxOf(type), x, type);
  return site.Write(site.AddReduce(x, axes, {Function::kArgMaxPool}, ElementOf(output)));
}

Status ImportSoftmax(Site& site) {
  const Affine input = AffineOf(site.input());
  const Affine output = AffineOf(site.output());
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
  if (site.input().shape.empty()) return Unsupported("its input is a scalar; give it an axis");
  const double real = double{site.options.beta} * input.scale;
  if (!(real > 0x1p-26) || (wide && real >= 4)) {
    return Unsupported("beta times its input scale is %g, beyond the kernel's range; calibrate the model again", real);
  }
  if (SizeOf(output.type) > 1) {
    site.RequireHeadroom(0, 0, site.input().shape.back() * (wide ? INT16_MAX : ir::Softmax::kLargestTerm));
  }
  return site.Write(
      site.Add(wide ? Int16Softmax(real) : ByteSoftmax(real), {site.Read()}, {output.type, site.input().shape}));
}

}  // namespace markeb::tflite
