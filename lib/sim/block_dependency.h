// How far one kernel operation may run into the end of the one before it.
#pragma once

#include <span>

#include "sim/footprint.h"
#include "sim/operation.h"

namespace markeb::sim {

// What a job is taken to fetch of a window that is cut into sub-kernels.
enum class Fetch : uint8_t {
  kWholeWindow,
  kFirst32x64,  // As Arm's older compiler counts it.
};

// Job i of `links`, a kernel or a chain, may fetch its input before block j from the end of `earlier` is in memory if
// i + j < BLOCKDEP. Returns the least i + j at which they share a byte, or `limit` if that is less.
int SafeBlockDependency(const target::Npu& npu, const Kernel& earlier, std::span<const Kernel> links, int limit,
                        Fetch fetch, StepBudget& budget);

// A job is one block, or one pass over a block if it sums over the input's channels.
int64_t JobCount(const target::Npu& npu, const Kernel& kernel);

}  // namespace markeb::sim
