// The facts about a U55's jobs that both its buffers and its timing depend on.
#pragma once

#include "cost/variant.h"

namespace markeb::cost::u55 {

// Input channels in one job.
inline int64_t JobDepth(const target::Npu&, const Workload& workload, const target::Blocking& blocking) {
  if (!MixesChannels(workload.function)) return blocking.block.c;
  const int64_t depth = workload.ifm.shape.c;
  if (SizeOf(workload.ifm.type) == 2) return AlignUp(std::min<int64_t>(depth, 16), 4);
  return AlignUp(std::min<int64_t>(depth, blocking.part_kernel_first ? 16 : 32), 8);
}

// One row in and out: the second row of the micro-block is not used.
inline bool IsOneDimensional(const target::Npu& npu, const Workload& workload) {
  return npu.micro_block.h == 2 && workload.ofm.shape.h == 1 && workload.window.y.taps == 1;
}

}  // namespace markeb::cost::u55
