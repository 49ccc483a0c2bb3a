// The two timing models, as parameters of one set of formulas. docs/performance.md describes both.
#pragma once

#include "target/npu.h"

namespace markeb::cost {

struct Timing {
  // Follow the formulas of Arm's estimator to the letter, and use none of the parameters below.
  bool nominal = false;

  double operation_cycles = 0;        // To start one operation.
  double job_cycles = 0;              // Lost between two jobs of the MAC array.
  double latency_share = 0;           // How much of a memory's latency each job's fetch exposes.
  double bus_efficiency = 1;          // The share of the external memory's bandwidth that transfers reach.
  double command_queue_bytes = 1024;  // How far the command reader fetches ahead.
  double overlap_loss = 0;            // The share of the second slowest resource that the slowest does not hide.
};

// Arm's published formulas, with nothing fitted.
constexpr Timing NominalTiming() { return {.nominal = true}; }

// Fitted to measured cycle counts by tests/benchmark/calibrate.py.
constexpr Timing CalibratedTiming(const target::Npu& npu) {
  if (npu.isa == target::Isa::kU55) return {.latency_share = 0.25};
  return {.latency_share = 0.25};
}

}  // namespace markeb::cost
