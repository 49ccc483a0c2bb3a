// Roughly how long an operator takes on the CPU. docs/cpu-time.md gives the method and the error.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

inline constexpr int64_t kMaxCpuCycles = 1'000'000'000'000'000;

// For one call of TFLite Micro's reference kernel on a Cortex-M55, without the subgraphs that it runs. From 1 to
// kMaxCpuCycles, so a sum over thousands of operators can still overflow.
int64_t EstimateCpuCycles(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
