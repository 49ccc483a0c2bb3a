// The hardware's one scaling function. It is written apart from the compiler's, so that the two can disagree.
#pragma once

#include <cstdint>

#include "sim/operation.h"

namespace markeb::sim {

// value * multiplier / 2^shift, rounded from the exact product.
class Scaler {
 public:
  // Results beyond this, which no type holds, are cut to it.
  static constexpr int64_t kHuge = int64_t{1} << 62;

  Scaler() = default;
  explicit Scaler(const Scaling& scaling) : multiplier_(scaling.multiplier), shift_(scaling.shift) {
    if (shift_ == 0) return;
    const int64_t half = int64_t{1} << (shift_ - 1);
    const int64_t first = shift_ > 31 - scaling.hidden_shift ? int64_t{1} << (30 - scaling.hidden_shift) : 0;
    switch (scaling.rounding) {
      case RoundMode::kDouble:
        addends_[0] = half + first;
        addends_[1] = half - first;
        break;
      case RoundMode::kNatural:
        addends_[0] = addends_[1] = half;
        break;
      case RoundMode::kDoubleUp:
        addends_[0] = addends_[1] = half + first;
        break;
      case RoundMode::kSymmetric:
        addends_[0] = half;
        addends_[1] = half - 1;
        break;
      case RoundMode::kTowardsZero:
        addends_[1] = half - 1 + half;
        break;
      case RoundMode::kFloor:
        break;
    }
  }

  int64_t operator()(int64_t value) const {
    if (value < -kSmall || value > kSmall) [[unlikely]]
      return Wide(value);
    const int64_t product = value * multiplier_;
    return (product + addends_[product < 0 ? 1 : 0]) >> shift_;
  }

 private:
  static constexpr int64_t kSmall = int64_t{1} << 29;

  // The product has up to 95 bits, so it is kept as high * 2^32 + low.
  int64_t Wide(int64_t value) const {
    constexpr uint64_t kLow = 0xFFFFFFFF;
    const auto addend = static_cast<uint64_t>(addends_[value < 0 && multiplier_ != 0 ? 1 : 0]);
    const uint64_t low = (static_cast<uint64_t>(value) & kLow) * static_cast<uint64_t>(multiplier_) + (addend & kLow);
    const int64_t high = (value >> 32) * multiplier_ + static_cast<int64_t>((low >> 32) + (addend >> 32));
    if (shift_ >= 32) return high >> (shift_ - 32);
    const int64_t limit = kHuge >> (32 - shift_);
    if (high >= limit || high < -limit) return high < 0 ? -kHuge : kHuge;
    return high * (int64_t{1} << (32 - shift_)) + static_cast<int64_t>((low & kLow) >> shift_);
  }

  int64_t multiplier_ = 1;
  int shift_ = 0;
  int64_t addends_[2] = {};  // For a product from zero up, and for a negative one.
};

// The low `bits` of `value`, as a signed number.
constexpr int64_t Wrap(int64_t value, int bits) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) << (64 - bits)) >> (64 - bits);
}

// What is left of `value` when it is stored as `type`.
constexpr int64_t Narrow(int64_t value, DataType type) {
  return IsSigned(type) ? Wrap(value, static_cast<int>(8 * SizeOf(type))) : value & MaxOf(type);
}

}  // namespace markeb::sim
