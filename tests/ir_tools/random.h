// Test data that is the same on every host, which the standard library's distributions are not.
#pragma once

#include <cstdint>

namespace markeb::ir {

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  // Both ends are included, and are less than 2^63 apart.
  int64_t Between(int64_t low, int64_t high) { return low + static_cast<int64_t>(Next() % (high - low + 1)); }

 private:
  uint64_t state_;
};

}  // namespace markeb::ir
