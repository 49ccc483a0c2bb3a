#include "sim/block_dependency.h"

#include <algorithm>

#include "sim/rules.h"
#include "support/math.h"

namespace markeb::sim {
namespace {

Hwc BlockCounts(const Kernel& kernel) {
  const Hwc& block = kernel.blocking.block;
  return {CeilDiv(kernel.shape.h, block.h), CeilDiv(kernel.shape.w, block.w), CeilDiv(kernel.shape.c, block.c)};
}

// Depth varies fastest, then width.
Box BlockAt(const Kernel& kernel, int64_t index) {
  const Hwc& block = kernel.blocking.block;
  const Hwc counts = BlockCounts(kernel);
  const Hwc begin = {index / (counts.c * counts.w) * block.h, index / counts.c % counts.w * block.w,
                     index % counts.c * block.c};
  return {begin,
          {std::min(block.h, kernel.shape.h - begin.h), std::min(block.w, kernel.shape.w - begin.w),
           std::min(block.c, kernel.shape.c - begin.c)}};
}

int64_t PassCount(const target::Npu& npu, const Kernel& kernel) {
  return MixesChannels(kernel.function) ? CeilDiv(kernel.ifm.shape.c, PassDepth(npu, kernel)) : 1;
}

void AddJobReads(const target::Npu& npu, const Kernel& kernel, const Box& block, int64_t pass, Fetch fetch,
                 Footprint& reads) {
  for (const FeatureMap* input : {&kernel.ifm, &kernel.ifm2}) {
    if (!input->in_memory()) continue;
    Box box = InputBox(kernel, *input, block);
    if (MixesChannels(kernel.function) && (input == &kernel.ifm || kernel.function == Function::kMatMul)) {
      const int64_t depth = PassDepth(npu, kernel);
      box.begin.c = pass * depth;
      box.size.c = std::min(depth, input->shape.c - box.begin.c);
    }
    if (fetch == Fetch::kFirst32x64) {
      box.size.h -= std::max<int64_t>(kernel.window.y.Extent() - 32, 0);
      box.size.w -= std::max<int64_t>(kernel.window.x.Extent() - 64, 0);
    }
    AddFootprint(*input, box, Lanes::kUsed, reads);
  }
}

}  // namespace

int64_t JobCount(const target::Npu& npu, const Kernel& kernel) {
  return BlockCounts(kernel).Elements() * PassCount(npu, kernel);
}

int SafeBlockDependency(const target::Npu& npu, const Kernel& earlier, std::span<const Kernel> links, int limit,
                        Fetch fetch, StepBudget& budget) {
  const Kernel& first = links.front();
  const int64_t passes = PassCount(npu, first);
  const int64_t jobs = JobCount(npu, first);
  const int64_t blocks = BlockCounts(earlier).Elements();
  Footprint reads;
  Footprint writes;
  for (int job = 0; job < limit && job < jobs; ++job) {
    reads.clear();
    const Box block = BlockAt(first, job / passes);
    AddJobReads(npu, first, block, job % passes, fetch, reads);
    for (const Kernel& link : links.subspan(1)) {
      if (link.shape == first.shape) AddJobReads(npu, link, block, 0, fetch, reads);
    }
    for (int back = 0; job + back < limit && back < blocks; ++back) {
      writes.clear();
      const Box written = StoredBox(BlockAt(earlier, blocks - 1 - back), earlier.shape, earlier.order);
      AddFootprint(earlier.ofm, written, Lanes::kUsed, writes);
      if (Meet(reads, writes, budget)) limit = job + back;
    }
  }
  return limit;
}

}  // namespace markeb::sim
