// Plays the command reader, the kernel pipeline and the DMA engine against each other, sharing each memory's bandwidth.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cost/operation_model.h"

namespace markeb::cost {

// Work that goes at an even pace: `cycles` with the memories to itself, of which each is busy for `port`.
struct Work {
  double cycles = 0;
  std::array<double, 2> port = {};
};

// What the reader does next, once it has fetched the commands that lead up to it.
struct TimedStep {
  enum Kind : uint8_t { kKernel, kDma, kKernelWait, kDmaWait };

  Kind kind = kKernel;
  int allowed = 0;  // How many of its kind may be unfinished when the reader passes.
  Work commands;
  double lead_in = 0;  // From the command to the start of `work`: a pipeline fill, or a DMA's latency.
  double gap = 0;      // The least time from the end of the previous kernel's `work` to the start of this one's.
  Work work;
  double drain = 0;

  // Filled in by the timeline.
  double start = 0;
  double end = 0;
  double busy = 0;  // Cycles in which this was the oldest unfinished kernel or, with none, the oldest DMA.
  double idle = 0;  // Cycles in which nothing ran because its commands were being read.
};

// Each unit of the block dependency hides one block of the previous kernel.
TimedStep KernelStep(const Breakdown& kernel, const Breakdown& previous, int block_dependency);

// Returns the time at which all has finished. Linear in the number of steps.
double PlayTimeline(std::vector<TimedStep>& steps);

}  // namespace markeb::cost
