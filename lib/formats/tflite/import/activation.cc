// Functions of one value. With 8 bits each is a clamp or a table, which can ride on the operation before it.
#include <algorithm>
#include <cmath>

#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"
#include "ir/scalar.h"

namespace markeb::tflite {
namespace {

// `function` takes and gives stored values less their zero points.
Status WriteCentredTable(PartBuilder& part, const std::function<int64_t(int32_t)>& function) {
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  const auto entry = [&](int32_t q) { return function(q - input.zero_point) + output.zero_point; };
  return part.Write(ir::AddByteTable(part, part.Read(), Tabulate(input.type, output.type, entry), output.type));
}

// The kernel keeps only the low 16 bits of a step, and of its result. So the line that it draws leaves the true one by
// 2^16 for each turn that the steps have taken so far.
ValueId AddInterpolation(PartBuilder& part, ValueId x, const std::vector<int32_t>& samples) {
  OutputStage turns{.lookup = Lookup::kInt16ToInt32, .table = {0}};
  for (size_t i = 1; i < samples.size(); ++i) {
    const int32_t step = samples[i] - samples[i - 1];
    turns.table.push_back(turns.table.back() + (static_cast<int16_t>(step) - step) / 65536);
  }
  const ValueId line = part.AddConvert(x, {.stage = {.lookup = Lookup::kInt16, .table = samples}}, DataType::kInt16);
  if (std::ranges::count(turns.table, 0) == std::ssize(samples)) return line;
  constexpr DataType kWide = DataType::kInt32;
  const ValueId excess = ir::AddPlain(part, Function::kMul, part.AddConvert(x, {.stage = turns}, kWide), 512, kWide);
  const ValueId sum = ir::AddPlain(part, Function::kAdd, ir::AddCast(part, line, kWide), excess, kWide);
  return ir::AddCast(part, sum, DataType::kInt16);
}

Status WriteFloatFunction(PartBuilder& part, const std::function<float(float)>& function) {
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  if (input.type != DataType::kInt16) {
    return part.Write(ir::AddByteTable(part, part.Read(), FloatTable(input, output, function), output.type));
  }
  return part.Write(AddInterpolation(part, part.Read(), SampleTable(input, output, function)));
}

// `real`, as a factor of the input less its zero point.
double InputFactor(PartBuilder& part, double real) {
  const Affine input = AffineOf(part.input());
  part.RequireHeadroom(real, MinOf(input.type) - input.zero_point, MaxOf(input.type) - input.zero_point);
  return real;
}

double InputOverOutput(PartBuilder& part) {
  return InputFactor(part, double{AffineOf(part.input()).scale} / AffineOf(part.output()).scale);
}

// Equal zero points cancel when nothing is scaled, which leaves a plain clamp.
ValueId AddRequantized(PartBuilder& part, ValueId x, OutputStage stage) {
  int32_t zero_point = AffineOf(part.input()).zero_point;
  if (stage.scale == Scale{} && stage.zero_point == zero_point) zero_point = stage.zero_point = 0;
  ir::Convert convert{zero_point, std::move(stage)};
  const DataType element = ElementOf(part.output());
  if (convert.input_zero_point == 0 && convert.stage == OutputStage{} && element == part.element(x)) return x;
  return part.AddConvert(x, std::move(convert), element);
}

// The negative side of a leaky function is x * (slope - zero_point) * real.
struct Slopes {
  ValueId values;
  int32_t zero_point = 0;
  double real = 0;
  std::optional<std::pair<int64_t, int64_t>> range;  // Of slope - zero_point, if the slopes are constant.
};

// Whether the function is the larger of its two lines, after all rounding, for every input.
bool IsLargerLine(const Affine& input, const OutputStage& positive, const OutputStage& negative, int64_t steepest) {
  for (int64_t q = MinOf(input.type); q <= MaxOf(input.type); ++q) {
    const int64_t x = q - input.zero_point;
    const int64_t excess =
        Rescale(x * steepest, negative.scale, negative.rounding) - Rescale(x, positive.scale, positive.rounding);
    if (x >= 0 ? excess > 0 : excess < 0) return false;
  }
  return true;
}

Status WriteTwoLines(PartBuilder& part, const Slopes& slopes) {
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  OutputStage positive = part.StageFor(InputOverOutput(part), output);
  ir::Elementwise product{Function::kMul, {input.zero_point}, {slopes.zero_point}, part.StageFor(slopes.real, output)};
  const ValueId x = part.Read();
  if (slopes.range && IsLargerLine(input, positive, product.stage, slopes.range->second)) {
    const ValueId leak = part.AddBinary(x, slopes.values, std::move(product), output.type);
    return part.Write(ir::AddPlain(part, Function::kMax, AddRequantized(part, x, positive), leak, output.type));
  }
  // Otherwise add the two sides, each of which is zero where the other counts.
  ValueId below = x;
  if (slopes.range && slopes.range->first >= 0) {
    product.stage.max = output.zero_point;
  } else {
    below = part.AddConvert(x, {.stage = {.max = input.zero_point}}, input.type);
  }
  below = part.AddBinary(below, slopes.values, std::move(product), output.type);
  positive.min = output.zero_point;
  const ValueId above = AddRequantized(part, x, positive);
  const ir::Elementwise sum{
      Function::kAdd, {output.zero_point}, {output.zero_point}, {.zero_point = output.zero_point}};
  return part.Write(part.AddBinary(above, below, sum, output.type));
}

// `below_zero` gives the results, less their zero point, for the inputs below zero.
Status WriteLeakyTable(PartBuilder& part, const std::function<int64_t(int32_t)>& below_zero) {
  const Scale scale = part.ScaleFor(InputOverOutput(part));
  return WriteCentredTable(part,
                           [&](int32_t x) { return x >= 0 ? Rescale(x, scale, Rounding::kDouble) : below_zero(x); });
}

// From the stored input to the int16 curves' units of 1/12288.
Scale CurveScale(float input_scale, bool tanh) {
  // The kernels take a scale that is nearly 2^-12, or for tanh 2^-11, as exactly that.
  const double exponent = std::log2(double{input_scale});
  if (std::abs(exponent + 12) < 1e-3) return {3, 0};
  if (tanh && std::abs(exponent + 11) < 1e-3) return {6, 0};
  double multiplier = double{input_scale} * 12288;
  int32_t shift = 0;
  for (; multiplier <= 32767 / 2.0 && shift <= 30; ++shift) multiplier *= 2;
  return {static_cast<uint32_t>(std::min(multiplier, 65536.0)), shift};
}

}  // namespace

Status ImportQuantize(PartBuilder& part) {
  MARKEB_RETURN_IF_ERROR(CheckQuantized(part.input()));
  MARKEB_RETURN_IF_ERROR(CheckQuantized(part.output()));
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  if (input.type != DataType::kInt32 || input.zero_point != 0) {
    return part.Write(AddRequantized(part, part.Read(), part.StageFor(InputOverOutput(part), output)));
  }
  const double real = double{input.scale} / output.scale;
  OutputStage stage = part.StageFor(real, output);
  ValueId x = part.Read();
  if (real > 1 && output.type != DataType::kInt32) {
    // Larger values give the same ends of the output's range, but their products could pass 32 bits.
    const auto most = static_cast<int64_t>(std::ceil(static_cast<double>(output.Reach()) / real));
    x = part.AddConvert(x, {.stage = {.min = -most, .max = most}}, DataType::kInt32);
  }
  return part.Write(AddRequantized(part, x, std::move(stage)));
}

Status ImportRelu(PartBuilder& part) {
  const Builtin code = part.op.code;
  const Affine output = AffineOf(part.output());
  float high = code == Builtin::kRelu6 ? 6 : 1;
  if (code == Builtin::kRelu) high = std::numeric_limits<float>::infinity();
  const OutputStage clamp = ClampStage(output, code == Builtin::kReluN1To1 ? -1 : 0, high);
  OutputStage stage = part.StageFor(InputOverOutput(part), output);
  stage.min = clamp.min;
  stage.max = clamp.max;
  return part.Write(AddRequantized(part, part.Read(), std::move(stage)));
}

Status ImportLeakyRelu(PartBuilder& part) {
  const double real = double{AffineOf(part.input()).scale} * part.options.alpha / AffineOf(part.output()).scale;
  const Affine input = AffineOf(part.input());
  const Affine output = AffineOf(part.output());
  // With a negative slope the kernel rounds first and changes the sign afterwards.
  const Scale scale = part.ScaleFor(InputFactor(part, std::abs(real)));
  if (input.type != DataType::kInt16) {
    return WriteLeakyTable(part, [&](int32_t x) { return Rescale(x, scale, Rounding::kDouble) * (real < 0 ? -1 : 1); });
  }
  if (real >= 0)
    return WriteTwoLines(part, {part.AddScalar(input.type, 1, part.input().shape.size()), 0, real, {{1, 1}}});
  ValueId leak = part.AddConvert(part.Read(), {input.zero_point, {scale, Rounding::kDouble}},
                                 output.zero_point == 0 ? input.type : DataType::kInt32);
  leak = ir::AddPlain(part, Function::kSub, output.zero_point, leak, output.type);
  const ValueId line = AddRequantized(part, part.Read(), part.StageFor(InputOverOutput(part), output));
  return part.Write(ir::AddPlain(part, Function::kMax, line, leak, output.type));
}

Status ImportPrelu(PartBuilder& part) {
  const Tensor& alpha = part.input(1);
  const bool wide = part.input().type == TensorType::kInt16;
  if (alpha.type != part.input().type && !(wide && alpha.type == TensorType::kInt8)) {
    return Unsupported("slopes '%s' are %s and must be %s; quantise them like the input", alpha.name,
                       NameOf(alpha.type), NameOf(part.input().type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(alpha));
  const Affine slope = AffineOf(alpha);
  const double real = double{AffineOf(part.input()).scale} * slope.scale / AffineOf(part.output()).scale;
  const int64_t reach = AffineOf(part.input()).Reach() * slope.Reach();
  part.RequireHeadroom(real, -reach, reach);
  const std::optional<int64_t> uniform = UniformValue(alpha);
  if (uniform && !wide && part.input().ElementCount() == part.output().ElementCount()) {
    const Scale scale = part.ScaleFor(real);
    return WriteLeakyTable(
        part, [&](int32_t x) { return Rescale(x * (*uniform - slope.zero_point), scale, Rounding::kDouble); });
  }
  Slopes slopes{part.Read(1), slope.zero_point, real};
  if (const std::optional<Dims> values = alpha.Integers(); values && !values->empty()) {
    const auto [least, most] = std::minmax_element(values->begin(), values->end());
    slopes.range = {*least - slope.zero_point, *most - slope.zero_point};
  }
  if (alpha.type != part.input().type) {
    slopes.values = part.AddConvert(slopes.values, {.input_zero_point = slope.zero_point}, DataType::kInt16);
    slopes.zero_point = 0;
  }
  return WriteTwoLines(part, slopes);
}

Status ImportAbs(PartBuilder& part) {
  const DataType type = ElementOf(part.input());
  ir::Elementwise op{Function::kAbs};
  if (type == DataType::kInt8 || (type == DataType::kInt16 && !part.input().quantization.scales.empty())) {
    for (const Tensor* tensor : {&part.input(), &part.output()}) {
      MARKEB_RETURN_IF_ERROR(CheckQuantized(*tensor));
      MARKEB_RETURN_IF_ERROR(CheckSymmetricInt16(*tensor));
    }
    op.stage = part.StageFor(InputOverOutput(part), AffineOf(part.output()));
  }
  if (type != DataType::kInt8) return part.Write(part.AddUnary(part.Read(), std::move(op), type));
  return WriteCentredTable(part, [&](int32_t x) { return Rescale(std::abs(x), op.stage.scale, op.stage.rounding); });
}

// The kernel negates the stored integer, and the most negative one stays as it is.
Status ImportNeg(PartBuilder& part) {
  const DataType type = ElementOf(part.input());
  const ValueId x = part.Read();
  if (type == DataType::kInt8) {
    const auto negate = [](int32_t q) { return q == -128 ? q : -q; };
    return part.Write(ir::AddByteTable(part, x, Tabulate(type, type, negate), type));
  }
  return part.Write(ir::AddCast(part, ir::AddPlain(part, Function::kSub, 0, x, DataType::kInt32), type));
}

Status ImportSigmoidCurve(PartBuilder& part) {
  const bool tanh = part.op.code == Builtin::kTanh;
  const Affine input = AffineOf(part.input());
  if (input.type == DataType::kUint8) return ImportTabulated(part);
  // The signed kernels fix the output's quantisation, whatever the file says.
  if (input.type == DataType::kInt8) {
    const auto curve = [&](int32_t q) { return (tanh ? TanhInt8 : LogisticInt8)(q - input.zero_point, input.scale); };
    return part.Write(ir::AddByteTable(part, part.Read(), Tabulate(input.type, input.type, curve), input.type));
  }
  const OutputStage stage{.scale = CurveScale(input.scale, tanh), .lookup = tanh ? Lookup::kTanh : Lookup::kSigmoid};
  // Beyond that, the kernel's product overflows.
  if (stage.scale.multiplier == 0 || stage.scale.multiplier > 65535) {
    return Unsupported("its input scale is %g and must be from 1e-13 to 5.3; calibrate the model again", input.scale);
  }
  if (stage.scale.multiplier <= 32767) return part.Write(part.AddConvert(part.Read(), {.stage = stage}, input.type));
  // So coarse a gate is flat after a few steps. Each of those lands on a sample of a table.
  OutputStage samples{.scale = {128, 0}, .lookup = Lookup::kInt16};
  for (int x = -256; x <= 256; ++x) samples.table.push_back(static_cast<int32_t>(ir::ApplyStage(stage, x, input.type)));
  return part.Write(part.AddConvert(part.Read(), {.stage = samples}, input.type));
}

Status ImportHardSwish(PartBuilder& part) {
  const float input = AffineOf(part.input()).scale;
  const float output = AffineOf(part.output()).scale;
  if (input / 128.0 / output >= 0.999999 || input > 1e6f) {
    return Unsupported("its input scale, %g, must be below 128 times its output scale, %g; calibrate the model again",
                       input, output);
  }
  return WriteCentredTable(part, [&](int32_t x) { return HardSwishByte(x, AffineOf(part.input()), output); });
}

// At zero the kernels give the largest value. Below it they stop with an error.
Status ImportRsqrt(PartBuilder& part) {
  const Affine output = AffineOf(part.output());
  if (output.type == DataType::kInt16) {
    return WriteFloatFunction(part, [&](float x) { return x <= 0 ? 32767 * output.scale : 1 / std::sqrt(x); });
  }
  const Scale scale = part.ScaleFor(1 / (std::sqrt(double{AffineOf(part.input()).scale}) * output.scale));
  return WriteCentredTable(part, [&](int32_t x) { return x <= 0 ? 255 : RsqrtInt8(x, scale); });
}

// This kernel rounds towards zero.
Status ImportSqrt(PartBuilder& part) {
  const float input = AffineOf(part.input()).scale;
  const float output = AffineOf(part.output()).scale;
  return WriteCentredTable(
      part, [&](int32_t x) { return RoundToInteger(std::trunc(std::sqrt(input * static_cast<float>(x)) / output)); });
}

Status ImportTabulated(PartBuilder& part) {
  const Affine output = AffineOf(part.output());
  const float lowest = static_cast<float>(MinOf(output.type) - output.zero_point) * output.scale;
  return WriteFloatFunction(part, [&](float x) {
    if (part.op.code == Builtin::kLog && x <= 0) return lowest;
    if (part.op.code == Builtin::kElu && x < 0) return static_cast<float>(std::exp(double{x})) - 1;
    return FloatFunction(part.op, x).value_or(0);
  });
}

}  // namespace markeb::tflite
