// Made-up values for one input, as shares of its range from 0 to 1.
#pragma once

#include <cstdint>
#include <vector>

#include "support/tensor_type.h"

namespace markeb::run {

using Pattern = std::vector<float>;

// The same numbers on every host, which the standard library's distributions do not promise.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t Next();
  int64_t Below(int64_t limit) { return static_cast<int64_t>(Next() % static_cast<uint64_t>(limit)); }
  float Share() { return static_cast<float>(Next() >> 40) / (1 << 24); }

 private:
  uint64_t state_;
};

// Trained networks average noise away, so most styles have structure: waves, clouds, edges. They take turns as `style`
// counts up. `zero` is the share that stands for the real value 0.
Pattern MakePattern(const Shape& shape, float zero, int style, Dice& dice);

// Changes a part, the contrast, the level or the position.
void Vary(const Shape& shape, float zero, Dice& dice, Pattern& pattern);

}  // namespace markeb::run
