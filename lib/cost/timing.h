// The two timing models, as parameters of one set of formulas. docs/performance.md describes both.
#pragma once

#include "target/npu.h"

namespace markeb::cost {

struct Timing {
  // Follow the formulas of Arm's estimator to the letter, and use none of the parameters below.
  bool nominal = false;

  double overlap_loss = 0;  // The share of the faster of computing and transfers that the slower does not hide.
  // How many bytes a reader asks for ahead, which with the latency limits its rate.
  double command_queue_bytes = 1024;
  double weight_queue_bytes = 1024;  // For each core of a U55 or U65; the U85's is published.
};

// Arm's published formulas, with nothing fitted.
constexpr Timing NominalTiming() { return {.nominal = true}; }

// Fitted to measured cycle counts by tests/benchmark/calibrate.py.
constexpr Timing CalibratedTiming(const target::Npu& npu) {
  if (npu.isa == target::Isa::kU55) return {.overlap_loss = 0.05};
  return {.overlap_loss = 0.2, .command_queue_bytes = 128};
}

}  // namespace markeb::cost
