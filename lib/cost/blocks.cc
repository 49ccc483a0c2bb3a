#include "cost/blocks.h"

#include "cost/variant.h"

namespace markeb::cost {

bool IsLegal(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  const Variant& variant = VariantOf(npu);
  const auto traversals = variant.traversals(npu, workload);
  const target::Blocking traversal = {{}, blocking.micro_block, blocking.part_kernel_first};
  if (std::find(traversals.begin(), traversals.end(), traversal) == traversals.end()) return false;

  const Hwc& block = blocking.block;
  const Hwc& largest = variant.largest_block;
  if (std::min({block.h, block.w, block.c}) < 1 || block.h > largest.h || block.w > largest.w || block.c > largest.c) {
    return false;
  }
  const Hwc step = variant.block_step(workload, blocking);
  const int64_t depth_step = block.c >= workload.ofm.shape.c ? WholeDepthStep(workload, blocking) : step.c;
  return block.h % step.h == 0 && block.w % step.w == 0 && block.c % depth_step == 0 &&
         variant.fits(npu, workload, blocking);
}

int64_t ChannelsPerJob(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  return VariantOf(npu).channels_per_job(npu, workload, blocking);
}

}  // namespace markeb::cost
