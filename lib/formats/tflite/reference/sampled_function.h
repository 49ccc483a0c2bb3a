// TFLite's tables for functions of an int16: 513 samples, with straight lines between them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace markeb::reference {

class SampledFunction {
 public:
  // Samples `function` from `low` to `high`. The output's range is `output_width` wide. All arithmetic is in Real.
  template <typename Real, typename Function>
  SampledFunction(Real low, Real high, Real output_width, Function function) {
    const Real step = (high - low) / kSteps;
    const Real gain = 65536 / output_width;
    const auto store = [&](int index, Real value) {
      samples_[index] = std::isnan(value) ? 0 : static_cast<int32_t>(std::clamp<Real>(value, INT16_MIN, INT16_MAX));
    };
    for (int i = 0; i < kSteps; ++i) {
      // Each sample moves by half of the error that the line would have in the middle of its step.
      const Real x = low + static_cast<Real>(i) * step;
      const Real sample = std::round(function(x) * gain);
      const Real line = std::round((function(low + static_cast<Real>(i + 1) * step) * gain + sample) / 2);
      const Real error = line - std::round(function(x + step / 2) * gain);
      store(i, sample - std::round(error / 2));
    }
    store(kSteps, std::round(function(high) * gain));
  }

  int32_t operator()(int32_t value) const {
    const int index = kSteps / 2 + (value >> 7);
    const auto slope = static_cast<int16_t>(samples_[index + 1] - samples_[index]);
    return static_cast<int16_t>(samples_[index] + ((slope * (value & 127) + 64) >> 7));
  }

 private:
  static constexpr int kSteps = 512;
  std::array<int32_t, kSteps + 1> samples_;
};

}  // namespace markeb::reference
