#include "formats/tflite/import/curves.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/scalar.h"

namespace markeb::tflite {
namespace {

constexpr int64_t kAlmostOne = std::numeric_limits<int32_t>::max();

int64_t Saturated(int64_t x, DataType type) { return std::clamp(x, MinOf(type), MaxOf(type)); }

// The product of two numbers, one of which has 31 fraction bits.
int64_t FractionProduct(int64_t a, int64_t b) { return Saturated((a * b + (1 << 30)) >> 31, DataType::kInt32); }
int64_t ShiftedDown(int64_t x, int bits) { return Rescale(x, {1, bits}, Rounding::kSymmetric); }
int64_t ShiftedUp(int64_t x, int bits, DataType type = DataType::kInt32) {
  return Saturated(x * (int64_t{1} << std::min(bits, 31)), type);
}

// exp(x) for x <= 0 with `integer_bits` (4 or 5): a polynomial on the last quarter, times a factor for each higher bit.
int64_t ExpOfNegative(int64_t x, int integer_bits) {
  if (x == 0) return kAlmostOne;
  constexpr int64_t kExpOfMinusEighth = 1895147668;
  constexpr int64_t kThird = 715827883;
  constexpr int64_t kBitFactors[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int64_t quarter = int64_t{1} << (29 - integer_bits);
  const int64_t fraction = (x & (quarter - 1)) - quarter;
  const int64_t t = ShiftedUp(fraction, integer_bits) + (1 << 28);
  const int64_t t2 = FractionProduct(t, t);
  const int64_t t3 = FractionProduct(t2, t);
  const int64_t t4 = FractionProduct(t2, t2);
  const int64_t tail = ShiftedDown(FractionProduct(ShiftedDown(t4, 2) + t3, kThird) + t2, 1);
  int64_t result = kExpOfMinusEighth + FractionProduct(kExpOfMinusEighth, t + tail);
  for (int bit = 0; bit < integer_bits + 2; ++bit) {
    if (((fraction - x) & (quarter << bit)) != 0) result = FractionProduct(result, kBitFactors[bit]);
  }
  return result;
}

// 2 / (1 + x) with 29 fraction bits, for x from 0 to 1 with 31.
int64_t TwoOverOnePlus(int64_t x) { return ir::NewtonReciprocal((x + kAlmostOne + 1) / 2); }

// The largest argument that `scale` keeps within `integer_bits`.
int64_t InputRadius(int integer_bits, Scale scale) {
  return static_cast<int64_t>(std::min(std::ldexp((1 << integer_bits) - 1, scale.shift - integer_bits), 1e9));
}

// The argument of the int8 logistic and tanh kernels, with 27 fraction bits; nothing where they saturate.
std::optional<int64_t> CurveArgument(int32_t x, float input_scale) {
  const Scale scale = ScaleOf(std::ldexp(double{input_scale}, 27));
  if (std::abs(x) >= InputRadius(4, scale)) return std::nullopt;
  return Rescale(x, scale, Rounding::kDouble);
}

float Exp(float x) { return static_cast<float>(std::exp(double{x})); }
float Tanh(float x) { return static_cast<float>(std::tanh(double{x})); }

float Gelu(float x, bool approximate) {
  constexpr auto kRootOfTwoOverPi = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  constexpr auto kMinusRootOfHalf = static_cast<float>(-std::numbers::sqrt2 / 2);
  if (approximate) return 0.5f * x * (1 + Tanh(kRootOfTwoOverPi * (x + 0.044715f * x * x * x)));
  return 0.5f * x * static_cast<float>(std::erfc(double{x * kMinusRootOfHalf}));
}

}  // namespace

std::vector<int32_t> Tabulate(DataType input, DataType output, const std::function<int64_t(int32_t)>& function) {
  std::vector<int32_t> table(256);
  for (int32_t i = 0; i < 256; ++i) {
    table[i] = static_cast<int32_t>(Saturated(function(i + static_cast<int32_t>(MinOf(input))), output));
  }
  return table;
}

std::optional<float> FloatFunction(const Operator& op, float x) {
  switch (op.code) {
    case Builtin::kAbs:
      return std::abs(x);
    case Builtin::kCeil:
      return std::ceil(x);
    case Builtin::kCos:
      return static_cast<float>(std::cos(double{x}));
    case Builtin::kElu:
      return x < 0 ? static_cast<float>(std::expm1(double{x})) : x;
    case Builtin::kExp:
      return Exp(x);
    case Builtin::kFloor:
      return std::floor(x);
    case Builtin::kGelu:
      return Gelu(x, op.options.approximate);
    case Builtin::kHardSwish:
      return x * std::min(6.0f, std::max(0.0f, x + 3)) / 6;
    case Builtin::kLeakyRelu:
      return x > 0 ? x : x * op.options.alpha;
    case Builtin::kLog:
      return static_cast<float>(std::log(double{x}));
    case Builtin::kLogistic:
      return 1 / (1 + Exp(-x));
    case Builtin::kNeg:
      return -x;
    case Builtin::kRelu:
      return std::max(x, 0.0f);
    case Builtin::kRelu0To1:
      return std::clamp(x, 0.0f, 1.0f);
    case Builtin::kRelu6:
      return std::clamp(x, 0.0f, 6.0f);
    case Builtin::kReluN1To1:
      return std::clamp(x, -1.0f, 1.0f);
    case Builtin::kRound:  // Ties go to the even neighbour.
      return std::abs(x - std::trunc(x)) == 0.5f ? 2 * std::round(x / 2) : std::round(x);
    case Builtin::kRsqrt:
      return 1 / std::sqrt(x);
    case Builtin::kSign:
      return static_cast<float>((x > 0) - (x < 0));
    case Builtin::kSin:
      return static_cast<float>(std::sin(double{x}));
    case Builtin::kSqrt:
      return std::sqrt(x);
    case Builtin::kSquare:
      return x * x;
    case Builtin::kTanh:
      return Tanh(x);
    default:
      return std::nullopt;
  }
}

int64_t RoundToInteger(float x) { return std::isnan(x) ? 0 : std::llround(std::clamp(x, -1e9f, 1e9f)); }

std::vector<int32_t> FloatTable(const Affine& input, const Affine& output,
                                const std::function<float(float)>& function) {
  const float inverse = 1 / output.scale;
  return Tabulate(input.type, output.type, [&](int32_t q) {
    return RoundToInteger(function(input.scale * static_cast<float>(q - input.zero_point)) * inverse) +
           output.zero_point;
  });
}

std::vector<int32_t> SampleTable(const Affine& input, const Affine& output,
                                 const std::function<float(float)>& function) {
  constexpr int kSteps = 512;
  const auto real = [](const Affine& affine, int32_t q) {
    return affine.scale * static_cast<float>(q - affine.zero_point);
  };
  const float first = real(input, -32768);
  const float step = (real(input, 32767) - first) / kSteps;
  const float gain = 65536 / (real(output, 32767) - real(output, -32768));
  const auto stored = [](float x) { return static_cast<int32_t>(Saturated(RoundToInteger(x), DataType::kInt16)); };
  std::vector<int32_t> samples;
  for (int i = 0; i < kSteps; ++i) {
    const float x = first + static_cast<float>(i) * step;
    const float here = std::round(function(x) * gain);
    // Each sample takes half of the error that interpolation makes at the middle of its step.
    const float between = std::round((function(first + static_cast<float>(i + 1) * step) * gain + here) / 2);
    const float error = between - std::round(function(x + step / 2) * gain);
    samples.push_back(stored(here - std::round(error / 2)));
  }
  samples.push_back(stored(function(real(input, 32767)) * gain));
  return samples;
}

int64_t LogisticInt8(int32_t x, float input_scale) {
  const std::optional<int64_t> argument = CurveArgument(x, input_scale);
  if (!argument) return x <= 0 ? -128 : 127;
  if (*argument == 0) return 0;
  const int64_t upper = ShiftedUp(TwoOverOnePlus(ExpOfNegative(-std::abs(*argument), 4)), 1);
  return ShiftedDown(x > 0 ? upper : kAlmostOne - upper, 23) - 128;
}

int64_t TanhInt8(int32_t x, float input_scale) {
  const std::optional<int64_t> argument = CurveArgument(x, input_scale);
  if (!argument) return x <= 0 ? -128 : 127;
  if (*argument == 0) return 0;
  const int64_t magnitude = ShiftedUp(TwoOverOnePlus(ExpOfNegative(-std::abs(*argument), 5)) - (1 << 29), 2);
  return ShiftedDown(x > 0 ? magnitude : -magnitude, 24);
}

int64_t HardSwishByte(int32_t x, const Affine& input, float output_scale) {
  const auto product = [](int64_t a, Scale scale) { return (a * ReducedScale(scale).multiplier + (1 << 14)) >> 15; };
  // LiteRT, which has the uint8 kernel, divides in single precision.
  const auto fine_over = [&](float unit) {
    const double ratio = input.scale / 128.0 / unit;
    return ScaleOf(input.type == DataType::kUint8 ? static_cast<float>(ratio) : ratio);
  };
  const Scale to_output = fine_over(output_scale);
  const Scale to_gate = fine_over(3.0f / 32768);
  const int64_t fine = int64_t{x} * 128;
  // The gate goes from -1 to 1 as the real input goes from -3 to 3. Only its last doubling may saturate.
  const int exponent = 31 - to_gate.shift;
  const int64_t gate =
      exponent > 0 ? ShiftedUp(product(ShiftedUp(fine, exponent - 1, DataType::kInt16), to_gate), 1, DataType::kInt16)
                   : ShiftedDown(product(fine, to_gate), -exponent);
  return ShiftedDown(((gate + (1 << 15)) >> 1) * product(fine, to_output) / (1 << 15), to_output.shift - 31);
}

int64_t RsqrtInt8(int32_t x, Scale scale) {
  constexpr int kExtraBits = 20;
  Scale root{static_cast<uint32_t>(kAlmostOne), 31};
  if (x > 1) {
    // Newton's method with 28 fraction bits, on x brought into [2^27, 2^29) by an even shift.
    const int pairs = (std::countl_zero(static_cast<uint32_t>(x)) - 1) / 2 - 1;
    const int64_t half = ShiftedDown(int64_t{x} << (2 * pairs - 1), 1);
    int64_t guess = 1 << 28;
    for (int step = 0; step < 5; ++step) {
      const int64_t cube = ShiftedUp(FractionProduct(FractionProduct(guess, guess), guess), 6);
      guess = ShiftedUp(FractionProduct(3 << 27, guess) - FractionProduct(half, cube), 3);
    }
    constexpr int64_t kRootOfHalf = 1518500250;
    root = {static_cast<uint32_t>(FractionProduct(guess, kRootOfHalf) << std::max(pairs - 11, 0)),
            31 + std::max(11 - pairs, 0)};
  }
  const int64_t fine = Rescale(1, {root.multiplier, root.shift - kExtraBits}, Rounding::kDouble);
  return Rescale(fine, {scale.multiplier, scale.shift + kExtraBits}, Rounding::kDouble);
}

int64_t DivideBytes(int32_t dividend, int32_t divisor, Scale scale) {
  if (divisor < 0) {
    dividend = -dividend;
    divisor = -divisor;
  }
  if (dividend == 0) return 0;
  const int zeros = std::countl_zero(static_cast<uint32_t>(divisor));
  const int64_t inverse = ShiftedUp(TwoOverOnePlus((int64_t{divisor} << zeros) - (int64_t{1} << 31)), 1);
  const int headroom = std::countl_zero(static_cast<uint32_t>(dividend < 0 ? ~dividend : dividend)) - 1;
  const int64_t quotient = FractionProduct(dividend * (int64_t{1} << headroom), inverse);
  return Rescale(quotient, {scale.multiplier, std::min(scale.shift + 31 - zeros + headroom, 95)}, Rounding::kDouble);
}

int32_t SoftmaxExp(int32_t x, Scale scale) {
  if (-x > InputRadius(5, scale)) return 0;
  return static_cast<int32_t>(ExpOfNegative(Rescale(x, scale, Rounding::kDouble), 5));
}

}  // namespace markeb::tflite
