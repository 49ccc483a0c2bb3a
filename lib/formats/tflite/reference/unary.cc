// Functions of one value.
#include <cmath>

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/fixed_point.h"
#include "formats/tflite/reference/sampled_function.h"

namespace markeb::reference {
namespace {

// Hosts' float functions differ in the last bit; rounding the double result gives the same everywhere.
float Rounded(double value) { return static_cast<float>(value); }

float RealGelu(float x, bool approximate) {
  constexpr float kRootOfTwoOverPi = 0.7978845608028654f;
  constexpr float kRootOfHalf = 0.7071067811865476f;
  if (approximate) return 0.5f * x * (1 + Rounded(std::tanh(double{kRootOfTwoOverPi * (x + 0.044715f * x * x * x)})));
  return 0.5f * x * Rounded(std::erfc(double{x * -kRootOfHalf}));
}

float RealFunction(const Call& call, float x) {
  const double wide = x;
  using enum Builtin;
  // clang-format off
  switch (call.op.code) {
    case kRelu: return std::max(x, 0.0f);
    case kRelu6: return std::clamp(x, 0.0f, 6.0f);
    case kReluN1To1: return std::clamp(x, -1.0f, 1.0f);
    case kRelu0To1: return std::clamp(x, 0.0f, 1.0f);
    case kLeakyRelu: return x > 0 ? x : x * call.options.alpha;
    case kElu: return x < 0 ? Rounded(std::expm1(wide)) : x;
    case kGelu: return RealGelu(x, call.options.approximate);
    case kHardSwish: return x * std::clamp(x + 3, 0.0f, 6.0f) / 6;
    case kTanh: return Rounded(std::tanh(wide));
    case kLogistic: return 1 / (1 + Rounded(std::exp(-wide)));
    case kExp: return Rounded(std::exp(wide));
    case kLog: return Rounded(std::log(wide));
    case kSqrt: return std::sqrt(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kSquare: return x * x;
    case kSin: return Rounded(std::sin(wide));
    case kCos: return Rounded(std::cos(wide));
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return static_cast<float>((x > 0) - (x < 0));
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    default: return x - std::remainder(x, 1.0f);  // ROUND takes ties to even.
  }
  // clang-format on
}

float RealOf(const Affine& affine, int64_t stored) { return affine.scale * static_cast<float>(stored - affine.zero); }

// For kernels that tabulate the real function. Outside their domain, LOG and RSQRT give the end of the output's range.
Bytes Tabulated(const Call& call, const Affine& in, const Affine& out) {
  const Builtin code = call.op.code;
  const auto function = [&](float x) {
    if (x <= 0 && (code == Builtin::kLog || code == Builtin::kRsqrt))
      return RealOf(out, code == Builtin::kLog ? out.limits.low : out.limits.high);
    return code == Builtin::kElu && x < 0 ? Rounded(std::exp(double{x})) - 1 : RealFunction(call, x);
  };
  if (call.in(0).type == TensorType::kInt16) {
    const float width = RealOf(out, INT16_MAX) - RealOf(out, INT16_MIN);
    return MapInts(call, SampledFunction(RealOf(in, INT16_MIN), RealOf(in, INT16_MAX), width, function));
  }
  const Affine steps{1, out.zero};
  return MapInts(call,
                 [&](int32_t x) { return out.limits.Clamp(steps.Nearest(function(RealOf(in, x)) * (1 / out.scale))); });
}

// Scales positive and negative values by a factor each.
Bytes TwoSlopes(const Call& call, const Affine& in, const Affine& out, Limits limits, float slope) {
  const Factor positive = Factor::Of(static_cast<double>(in.scale) / out.scale);
  const Factor negative = Factor::Of(static_cast<double>(in.scale) * std::abs(slope) / out.scale);
  return MapInts(call, [&](int32_t x) {
    const int32_t centred = call.Wrap(int64_t{x} - in.zero);
    const int64_t scaled = call.Scale(centred >= 0 ? positive : negative, centred);
    return limits.Clamp((centred < 0 && slope < 0 ? -scaled : scaled) + out.zero);
  });
}

Bytes Rectified(const Call& call, const Affine& in, const Affine& out) {
  const auto limit = [&](float x) { return out.limits.Clamp(out.Nearest(RealFunction(call, x))); };
  return TwoSlopes(call, in, out, {limit(-INFINITY), limit(INFINITY)}, 1);
}

Bytes Magnitude(const Call& call, const Affine& in, const Affine& out) {
  const Factor factor = Factor::Of(static_cast<double>(in.scale) / out.scale);
  return MapInts(
      call, [&](int32_t x) { return out.limits.Clamp(int64_t{call.Scale(factor, std::abs(x - in.zero))} + out.zero); });
}

// LOGISTIC and TANH of an int8. The output's quantisation is fixed.
Bytes Squashed8(const Call& call, const Affine& in) {
  const Factor factor = Factor::Of(std::ldexp(double{in.scale}, 27));
  const int32_t radius = InputRadius(4, factor.exponent);
  return MapInts(call, [&](int32_t stored) -> int32_t {
    const int32_t x = stored - in.zero;
    if (std::abs(x) >= radius) return x <= -radius ? INT8_MIN : INT8_MAX;
    const int32_t q4 = factor.Scale(x);
    return in.limits.Clamp(call.op.code == Builtin::kTanh ? RoundOff(FixedTanh(q4), 24)
                                                          : RoundOff(FixedLogistic(q4), 23) + INT8_MIN);
  });
}

Bytes Squashed16(const Call& call, const Affine& in) {
  const bool is_tanh = call.op.code == Builtin::kTanh;
  // A scale within a thousandth of an octave of 2^-12, or for TANH of 2^-11, counts as exactly that.
  const double octaves = std::log2(double{in.scale}) + 12;
  const bool is_exact = std::abs(octaves) < 1e-3 || (is_tanh && std::abs(octaves - 1) < 1e-3);
  double multiplier = is_exact ? 3 * std::exp2(std::round(octaves)) : 12288.0 * in.scale;
  int bits = 0;
  for (; multiplier <= 32767 / 2.0 && bits <= 30; ++bits) multiplier *= 2;
  const auto whole = static_cast<int64_t>(std::min<double>(multiplier, INT32_MAX));
  return MapInts(call, [&](int32_t x) {
    const int32_t argument = Wrap32(x * whole + (int64_t{1} << bits >> 1)) >> bits;
    return is_tanh ? CurveTanh(argument) : CurveLogistic(argument);
  });
}

Bytes InverseRoot8(const Call& call, const Affine& in, const Affine& out) {
  constexpr int kFractionBits = 20;
  Factor factor = Factor::Of(1 / (std::sqrt(double{in.scale}) * out.scale));
  factor.exponent -= kFractionBits;
  return MapInts(call, [&](int32_t x) {
    if (x <= in.zero) return static_cast<int32_t>(out.limits.high);
    Factor root = InverseSquareRoot(x - in.zero);
    root.exponent += kFractionBits;
    return out.limits.Clamp(int64_t{factor.Scale(root.Scale(1))} + out.zero);
  });
}

Bytes TruncatedRoot(const Call& call, const Affine& in, const Affine& out) {
  const Affine steps{1, out.zero};
  return MapInts(call, [&](int32_t x) {
    return out.limits.Clamp(steps.Nearest(std::trunc(std::sqrt(std::max(RealOf(in, x), 0.0f)) / out.scale)));
  });
}

// x * clamp((x + 3) / 6, 0, 1), in 16-bit fixed point.
Output HardSwish8(const Call& call, const Affine& in, const Affine& out) {
  const double fine_scale = in.scale / 128.0;
  // LiteRT, which alone has the uint8 kernel, divides in single precision.
  const auto factor_of = [&](double ratio) {
    return Factor::Of(call.out().type == TensorType::kUint8 ? Rounded(ratio) : ratio);
  };
  const Factor to_output = factor_of(fine_scale / out.scale);
  const Factor to_gate = factor_of(fine_scale / (3.0 / 32768));
  if (to_output.exponent > 0 || to_gate.exponent > 30) return Unsupported("its scales are out of the kernel's range");
  const auto times = [](int32_t value, const Factor& factor) {
    const int32_t multiplier = kInt16Limits.Clamp((int64_t{factor.multiplier} + (1 << 15)) >> 16);
    return (value * multiplier + (1 << 14)) >> 15;
  };
  return MapInts(call, [&](int32_t x) {
    const int32_t fine = (x - in.zero) * 128;
    const int up = to_gate.exponent;
    const int32_t gate =
        up > 0 ? kInt16Limits.Clamp(int64_t{2} * times(kInt16Limits.Clamp(int64_t{fine} << (up - 1)), to_gate))
               : RoundOff(times(fine, to_gate), -up);
    const int32_t product = ((gate + (1 << 15)) >> 1) * times(fine, to_output) / (1 << 15);
    return out.limits.Clamp(RoundOff(product, -to_output.exponent) + out.zero);
  });
}

Output QuantizedFunction(const Call& call) {
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  MARKEB_ASSIGN_OR_RETURN(const Affine out, AffineOf(call.out()));
  const TensorType type = call.out().type;
  using enum Builtin;
  switch (call.op.code) {
    case kRelu:
    case kRelu6:
    case kReluN1To1:
    case kRelu0To1:
      return Rectified(call, in, out);
    case kLeakyRelu:
      return TwoSlopes(call, in, out, out.limits, call.options.alpha);
    case kAbs:
      return Magnitude(call, in, out);
    case kLogistic:
    case kTanh:
      if (type == TensorType::kUint8) return Tabulated(call, in, out);
      return type == TensorType::kInt8 ? Squashed8(call, in) : Squashed16(call, in);
    case kRsqrt:
      return type == TensorType::kInt16 ? Tabulated(call, in, out) : InverseRoot8(call, in, out);
    case kSqrt:
      return TruncatedRoot(call, in, out);
    case kHardSwish:
      return type == TensorType::kInt16 ? NoKernel(call) : HardSwish8(call, in, out);
    case kExp:
    case kLog:
    case kElu:
    case kGelu:
      return Tabulated(call, in, out);
    default:
      return NoKernel(call);
  }
}

}  // namespace

Output Function(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != type) return NoKernel(call);
  if (type == TensorType::kFloat32) {
    std::vector<float> values = FloatsOf(call.in(0));
    for (float& value : values) value = RealFunction(call, value);
    return BytesOf(values);
  }
  if (!IsQuantizedType(type) && type != TensorType::kInt32) return NoKernel(call);
  // These two work on the stored integers, and wrap.
  const bool is_plain = type == TensorType::kInt32 || call.in(0).quantization.scales.empty();
  if (call.op.code == Builtin::kNeg) return MapInts(call, [&](int32_t x) { return call.Wrap(-int64_t{x}); });
  if (call.op.code == Builtin::kAbs && is_plain)
    return MapInts(call, [&](int32_t x) { return call.Wrap(std::abs(int64_t{x})); });
  return is_plain ? NoKernel(call) : QuantizedFunction(call);
}

Output Quantize(const Call& call) {
  MARKEB_ASSIGN_OR_RETURN(const Affine out, AffineOf(call.out()));
  if (call.out().quantization.scales.size() > 1) return Unsupported("it has a scale for each channel");
  if (call.in(0).type == TensorType::kFloat32) {
    Ints results;
    for (float value : FloatsOf(call.in(0))) results.push_back(out.limits.Clamp(out.Nearest(value)));
    return BytesOf(results, call.out().type);
  }
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  return TwoSlopes(call, in, out, out.limits, 1);
}

Output Dequantize(const Call& call) {
  if (call.out().type != TensorType::kFloat32) return NoKernel(call);
  MARKEB_RETURN_IF_ERROR(AffineOf(call.in(0)).status());
  const Quantization& quantization = call.in(0).quantization;
  const Ints values = IntsOf(call.in(0));
  const int64_t run =
      quantization.scales.size() == 1 ? std::ssize(values) : tflite::StridesOf(call.shape(0))[quantization.axis];
  std::vector<float> results(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const size_t channel = i / run % quantization.scales.size();
    results[i] = static_cast<float>(double{quantization.scales[channel]} *
                                    static_cast<double>(values[i] - quantization.zero_points[channel]));
  }
  return BytesOf(results);
}

}  // namespace markeb::reference
