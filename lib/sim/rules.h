// The rules that one operation must keep whatever comes before it: limits, types, alignment, blocks and buffers.
#pragma once

#include <span>

#include "sim/operation.h"
#include "sim/recorder.h"

namespace markeb::sim {

void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& recorder);
void CheckDmaRules(const target::Npu& npu, const Dma& dma, Recorder& recorder);

// How many input channels one job of a convolution or a depth sum takes.
int64_t PassDepth(const target::Npu& npu, const Kernel& kernel);

// Whether it is one of a sequence of operations on the same accumulators.
inline bool LeavesAccumulators(const Kernel& kernel) {
  return kernel.ofm.storage == Storage::kAbsent || kernel.accumulator_input == AccumulatorInput::kKeep;
}

inline constexpr int64_t kSubKernelSize = 8;
inline constexpr int64_t kScaleRecordBytes = 10;

namespace u55 {
void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& recorder);
int64_t PassDepth(const Kernel& kernel);
}  // namespace u55

namespace u85 {
void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& recorder);
int64_t PassDepth(const target::Npu& npu, const Kernel& kernel);
inline constexpr int kMaxChainLinks = 4;
// `links` ends with the one operation whose output is not chained.
void CheckChain(std::span<const Kernel> links, Recorder& recorder);
// `kernel` keeps the accumulators of `previous`, the last operation on the MAC array, or null if there is none.
void CheckKeptAccumulators(const Kernel* previous, const Kernel& kernel, Recorder& recorder);
}  // namespace u85

}  // namespace markeb::sim
