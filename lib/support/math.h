// Integer arithmetic on sizes and addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace markeb {

// These round the same way for negative `a`. `b` is positive.
constexpr int64_t FloorDiv(int64_t a, int64_t b) { return a >= 0 ? a / b : -((-a + b - 1) / b); }
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return -FloorDiv(-a, b); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }
constexpr int64_t RoundDown(int64_t a, int64_t b) { return FloorDiv(a, b) * b; }

constexpr int64_t Product(std::span<const int64_t> factors) {
  int64_t product = 1;
  for (int64_t factor : factors) product *= factor;
  return product;
}

// For numbers that come from a file. Empty on overflow.
inline std::optional<int64_t> CheckedProduct(std::span<const int64_t> factors) {
  int64_t product = 1;
  for (int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) return std::nullopt;
  }
  return product;
}

}  // namespace markeb
