// What the timing model and the block search need to know of one family of NPUs.
#pragma once

#include <algorithm>
#include <vector>

#include "cost/timing.h"
#include "cost/workload.h"
#include "support/math.h"

namespace markeb::cost {

inline constexpr int64_t kSubKernelExtent = 8;
// How far ahead the scale records are read.
inline constexpr double kScaleQueueBytes = 256;

// A block of A micro-blocks in H x W and D in depth takes max(step_floor, A * micro_block_cycles) * steps * D cycles,
// plus its bubbles.
struct ArrayRate {
  double steps = 0;
  double micro_block_cycles = 0;
  double step_floor = 0;  // The time to deliver one step's weights.
  // The pipeline waits for its own accumulators when a block is too small to fill it.
  double lone_bubbles = 0;    // A = 1 and D = 1.
  double deep_bubbles = 0;    // A = 1 and D > 1; for each unit of D.
  double narrow_bubbles = 0;  // One micro-block high or wide, and D > 1; for each unit of D.
  Hwc micro_block;            // As the array really uses it.
};

// The NPU's readers and its writer. Each may get less than its memory's bandwidth.
enum class Channel : uint8_t { kDma, kStreamedInput, kInput, kWeights, kFastWeights, kScales, kOutput };

struct Variant {
  Hwc largest_block;
  // Every micro-block and weight order that the operation may use, with no block yet.
  std::vector<target::Blocking> (*traversals)(const target::Npu&, const Workload&);
  // The multiples that a block's sides must be, unless its depth covers the output's.
  Hwc (*block_step)(const Workload&, const target::Blocking&);
  // The rules on capacity. A block that fits still fits when any side shrinks.
  bool (*fits)(const target::Npu&, const Workload&, const target::Blocking&);
  // Whether the next block can be fetched and computed while this one drains.
  bool (*double_buffered)(const target::Npu&, const Workload&, const target::Blocking&);
  int64_t (*channels_per_job)(const target::Npu&, const Workload&, const target::Blocking&);
  // The input rows and columns that one job holds are rounded up to this.
  Hwc (*input_unit)(const target::Npu&, const Workload&, const target::Blocking&);
  ArrayRate (*array_rate)(const target::Npu&, const Workload&, const target::Blocking&, const Timing&);
  double (*output_cycles_per_element)(const target::Npu&, const Workload&);
  double (*channel_bytes_per_cycle)(const target::Npu&, const target::Memory&, Channel, const Timing&);
};

namespace u55 {
const Variant& TheVariant();
}
namespace u85 {
const Variant& TheVariant();
}

inline const Variant& VariantOf(const target::Npu& npu) {
  return npu.isa == target::Isa::kU55 ? u55::TheVariant() : u85::TheVariant();
}

// The input positions that `outputs` neighbouring outputs read for one sub-kernel.
constexpr int64_t InputExtent(int64_t outputs, const WindowAxis& axis, Upscale upscale) {
  const int64_t extent = (outputs - 1) * axis.stride + std::min(axis.Extent(), kSubKernelExtent);
  if (upscale == Upscale::kNone) return extent;
  return (extent + (upscale == Upscale::kNearest ? 2 : 1)) / 2;
}

// Calls visit(taps, count) for each of the up to four sizes of sub-kernel.
template <typename Visit>
void ForEachSubKernel(const Window& window, Visit visit) {
  const int64_t rows = std::max<int64_t>(1, kSubKernelExtent / window.y.dilation);
  const int64_t columns = std::max<int64_t>(1, kSubKernelExtent / window.x.dilation);
  const int64_t heights[2][2] = {{rows, window.y.taps / rows}, {window.y.taps % rows, 1}};
  const int64_t widths[2][2] = {{columns, window.x.taps / columns}, {window.x.taps % columns, 1}};
  for (const auto& [height, down] : heights) {
    for (const auto& [width, across] : widths) {
      if (height * width * down * across > 0) visit(height * width, static_cast<double>(down * across));
    }
  }
}

// Every unit of the hardware's buffers but two is a power of two, and the search is too hot for division.
constexpr int64_t AlignUp(int64_t value, int64_t power_of_two) { return (value + power_of_two - 1) & -power_of_two; }

// The multiple that a block's depth must be when it covers the output's.
constexpr int64_t WholeDepthStep(const Workload& workload, const target::Blocking& blocking) {
  const bool whole_bricks = workload.order != StoreOrder::kHwc || IsResize(workload.function);
  return whole_bricks ? std::max(kBrickDepth, blocking.micro_block.c) : blocking.micro_block.c;
}

}  // namespace markeb::cost
