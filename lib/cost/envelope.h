// Limits that markeb sets itself, because Vela's streams stay inside them. Plans and streams both keep to them.
#pragma once

#include "support/arithmetic.h"
#include "target/npu.h"

namespace markeb::cost {

// How many transfers may have started and not been waited for, so that no DMA_WAIT is larger than Vela's. The U65's
// engine holds two and the U85's four.
constexpr int DmasInFlight(const target::Npu& npu) { return npu.isa == target::Isa::kU85 ? 2 : 1; }

// Whether one operation may read its IFM, or write its OFM, across the end of a ring. IFM2 never wraps.
constexpr bool MayWrapInput(Function f) {
  return HasWeights(f) || f == Function::kMaxPool || f == Function::kSumPool || f == Function::kAveragePool;
}
constexpr bool MayWrapOutput(Function f) { return f == Function::kConvolution; }

}  // namespace markeb::cost
