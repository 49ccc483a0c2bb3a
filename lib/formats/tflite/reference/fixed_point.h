// The fixed-point arithmetic of TFLite's kernels. "Qn" is an int32 with n integer bits and 31 - n fraction bits. Where
// those kernels overflow an int32, these functions wrap.
#pragma once

#include <cstdint>

namespace markeb::reference {

constexpr int32_t Wrap32(int64_t value) { return static_cast<int32_t>(value); }

// a * b / 2^31, with ties upwards.
constexpr int32_t HighProduct(int32_t a, int32_t b) {
  return a == INT32_MIN && b == INT32_MIN ? INT32_MAX : Wrap32((int64_t{a} * b + (1 << 30)) >> 31);
}

// value / 2^bits, with ties away from zero. `bits` is not negative.
constexpr int32_t RoundOff(int32_t value, int bits) {
  if (bits == 0) return value;
  return bits > 32 ? 0 : Wrap32((value + (int64_t{1} << (bits - 1)) - (value < 0)) >> bits);
}

// A real factor as multiplier * 2^(exponent - 31).
struct Factor {
  int32_t multiplier = 0;
  int exponent = 0;

  static Factor Of(double real);

  // Rounds twice: at bit 31, and then at the rest of the shift.
  int32_t Scale(int32_t value) const {
    if (exponent <= 0) return RoundOff(HighProduct(value, multiplier), -exponent);
    return HighProduct(exponent > 31 ? 0 : Wrap32(int64_t{value} << exponent), multiplier);
  }

  // For 64-bit sums: a 16-bit multiplier, and one rounding. The kernels keep the low 32 bits of this.
  int64_t ScaleWide(int64_t value) const;
};

// e^x in Q0 for x <= 0 with `integer_bits` of at most 5.
int32_t ExpOfNegative(int32_t x, int integer_bits);

// Of x in Q4, in Q0.
int32_t FixedLogistic(int32_t x);
int32_t FixedTanh(int32_t x);

// 1 / x for a positive x with `integer_bits`.
Factor Reciprocal(int32_t x, int integer_bits);

// 1 / sqrt(x) for an integer x.
Factor InverseSquareRoot(int32_t x);

// The largest input, in stored units, that 2^exponent scales into a number with `integer_bits`.
int32_t InputRadius(int integer_bits, int exponent);

// Of an argument in units of 1 / 12288, in units of 1 / 32768.
int32_t CurveLogistic(int32_t x);
int32_t CurveTanh(int32_t x);

}  // namespace markeb::reference
