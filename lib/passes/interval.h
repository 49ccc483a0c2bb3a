// Bounds on integers. The arithmetic saturates.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "support/data_type.h"

namespace markeb::passes {

// Both ends are included.
struct Interval {
  int64_t min = 0;
  int64_t max = 0;

  static constexpr Interval Of(DataType type) { return {MinOf(type), MaxOf(type)}; }

  constexpr bool Contains(int64_t value) const { return value >= min && value <= max; }
  constexpr bool Within(Interval other) const { return min >= other.min && max <= other.max; }
  constexpr bool Fits(DataType type) const { return Within(Of(type)); }
  constexpr int64_t Magnitude() const { return std::max(max, -std::max(min, -MaxOf(DataType::kInt64))); }
  constexpr Interval Joined(Interval other) const { return {std::min(min, other.min), std::max(max, other.max)}; }
  constexpr Interval Clamped(Interval to) const {
    return {std::clamp(min, to.min, to.max), std::clamp(max, to.min, to.max)};
  }
  bool operator==(const Interval&) const = default;
};

constexpr int BitsOf(int64_t magnitude) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(magnitude))); }

inline int64_t SaturatingSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? MinOf(DataType::kInt64) : MaxOf(DataType::kInt64);
}

inline int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? MinOf(DataType::kInt64) : MaxOf(DataType::kInt64);
}

inline Interval operator+(Interval a, Interval b) { return {SaturatingSum(a.min, b.min), SaturatingSum(a.max, b.max)}; }

inline Interval operator*(Interval a, Interval b) {
  const auto [min, max] = std::minmax({SaturatingProduct(a.min, b.min), SaturatingProduct(a.min, b.max),
                                       SaturatingProduct(a.max, b.min), SaturatingProduct(a.max, b.max)});
  return {min, max};
}

inline Interval operator+(Interval a, int64_t b) { return a + Interval{b, b}; }
inline Interval operator*(Interval a, int64_t b) { return a * Interval{b, b}; }
inline Interval operator-(Interval a, Interval b) { return a + b * -1; }
inline Interval operator-(Interval a, int64_t b) { return a - Interval{b, b}; }

}  // namespace markeb::passes
