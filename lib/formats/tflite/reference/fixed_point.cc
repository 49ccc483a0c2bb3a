#include "formats/tflite/reference/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

namespace markeb::reference {
namespace {

// About 65536 / (1 + e^(-i / 24)). TFLite's int16 kernels define these very values.
constexpr uint16_t kLogisticCurve[256] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064, 42688,
    43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464, 50942, 51409,
    51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433,
    57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110,
    61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990, 63090, 63186,
    63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030, 64090, 64148, 64204, 64257, 64308,
    64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900,
    64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208,
    65221, 65234, 65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367,
    65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449,
    65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491,
    65493, 65495, 65497, 65498, 65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513,
    65514, 65515, 65516, 65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530,
    65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

// The curve at |x|, which has `bits` fraction bits, and so has the result. It is `top` past the last sample.
int64_t InterpolateCurve(int32_t x, int bits, int64_t top) {
  const int64_t magnitude = std::abs(int64_t{x});
  const int64_t index = magnitude >> bits;
  if (index >= 255) return top << bits;
  return (int64_t{kLogisticCurve[index]} << bits) +
         (magnitude - (index << bits)) * (kLogisticCurve[index + 1] - kLogisticCurve[index]);
}

int32_t SaturatingShift(int32_t value, int bits) {
  return Wrap32(std::clamp<int64_t>(int64_t{value} << bits, INT32_MIN, INT32_MAX));
}

// 2 / (1 + x) in Q2 for x in Q0 from 0 to 1: three steps of Newton's method from the line 48/17 - 32/17 d.
int32_t TwoOverOnePlus(int32_t x) {
  const int32_t half_denominator = Wrap32((int64_t{x} + INT32_MAX + 1) / 2);
  int32_t estimate = 1515870810 + HighProduct(half_denominator, -1010580540);
  for (int step = 0; step < 3; ++step) {
    estimate += SaturatingShift(HighProduct(estimate, (1 << 29) - HighProduct(half_denominator, estimate)), 2);
  }
  return estimate;
}

// e^x in Q0 for x from -1/4 up to 0: a Taylor series to the fourth power about -1/8.
int32_t ExpOfSmall(int32_t x) {
  constexpr int32_t kExpOfMinusEighth = 1895147668;
  constexpr int32_t kThird = 715827883;
  const int32_t d = x + (1 << 28);
  const int32_t d2 = HighProduct(d, d);
  const int32_t tail = RoundOff(HighProduct(RoundOff(HighProduct(d2, d2), 2) + HighProduct(d2, d), kThird) + d2, 1);
  return Wrap32(int64_t{kExpOfMinusEighth} + HighProduct(kExpOfMinusEighth, d + tail));
}

}  // namespace

Factor Factor::Of(double real) {
  Factor factor;
  if (real == 0 || !std::isfinite(real)) return factor;
  int64_t multiplier = std::llround(std::ldexp(std::frexp(real, &factor.exponent), 31));
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++factor.exponent;
  }
  factor.multiplier = Wrap32(multiplier);
  return factor.exponent < -31 ? Factor() : factor;
}

int64_t Factor::ScaleWide(int64_t value) const {
  const int64_t reduced = std::min<int64_t>((int64_t{multiplier} + (1 << 15)) >> 16, INT16_MAX);
  const int bits = std::max(15 - exponent, 1);
  const uint64_t sum = static_cast<uint64_t>(value) * static_cast<uint64_t>(reduced) + (uint64_t{1} << (bits - 1));
  return static_cast<int64_t>(sum) >> bits;
}

int32_t ExpOfNegative(int32_t x, int integer_bits) {
  if (x == 0) return INT32_MAX;
  // e^(-1/4), e^(-1/2), e^-1 and so on: one for each bit of what is left after the last quarter.
  constexpr int32_t kPowers[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int32_t quarter = 1 << (29 - integer_bits);
  const int32_t small = (x & (quarter - 1)) - quarter;
  const int64_t quarters = (int64_t{small} - x) / quarter;
  int32_t result = ExpOfSmall(SaturatingShift(small, integer_bits));
  for (int bit = 0; bit < integer_bits + 2; ++bit) {
    if ((quarters >> bit & 1) != 0) result = HighProduct(result, kPowers[bit]);
  }
  return result;
}

int32_t FixedLogistic(int32_t x) {
  if (x == 0) return 1 << 30;
  const int32_t upper = SaturatingShift(TwoOverOnePlus(ExpOfNegative(x > 0 ? -x : x, 4)), 1);
  return x > 0 ? upper : INT32_MAX - upper;
}

int32_t FixedTanh(int32_t x) {
  if (x == 0) return 0;
  // Reading Q4 as Q5 doubles the argument.
  const int32_t upper = SaturatingShift(TwoOverOnePlus(ExpOfNegative(x > 0 ? -x : x, 5)) - (1 << 29), 2);
  return x > 0 ? upper : Wrap32(-int64_t{upper});
}

Factor Reciprocal(int32_t x, int integer_bits) {
  const int zeros = std::countl_zero(static_cast<uint32_t>(x) | 1);
  const auto fraction = static_cast<int32_t>((static_cast<uint32_t>(x) << zeros) & INT32_MAX);
  return {SaturatingShift(TwoOverOnePlus(fraction), 1), zeros - integer_bits};
}

Factor InverseSquareRoot(int32_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  // Powers of 4 bring x between 2^27 and 2^29.
  int exponent = -11;
  for (; x >= 1 << 29; x /= 4) --exponent;
  for (; x < 1 << 27; x *= 4) ++exponent;
  const int32_t half_x = RoundOff(x >> 1, 1);
  int32_t estimate = 1 << 28;  // 1 in Q3, for five steps of Newton's method.
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = SaturatingShift(HighProduct(HighProduct(estimate, estimate), estimate), 6);
    estimate = SaturatingShift(HighProduct(3 << 27, estimate) - HighProduct(half_x, cube), 3);
  }
  constexpr int32_t kHalfRootTwo = 1518500250;
  estimate = HighProduct(estimate, kHalfRootTwo);
  return exponent > 0 ? Factor{Wrap32(int64_t{estimate} << exponent), 0} : Factor{estimate, exponent};
}

int32_t InputRadius(int integer_bits, int exponent) {
  return static_cast<int32_t>(
      std::min<double>(std::ldexp((1 << integer_bits) - 1, 31 - integer_bits - exponent), INT32_MAX));
}

int32_t CurveLogistic(int32_t x) {
  const int64_t upper = InterpolateCurve(x, 9, 65534);
  return Wrap32(((x < 0 ? (1 << 25) - 1 - upper : upper) + 512) >> 10);
}

int32_t CurveTanh(int32_t x) {
  const int64_t upper = InterpolateCurve(x, 8, 65535) - (1 << 23);
  return Wrap32(((x < 0 ? -1 - upper : upper) + 128) >> 8);
}

}  // namespace markeb::reference
