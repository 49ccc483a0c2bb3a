#include "schedule/tile_cost.h"

#include <algorithm>

#include "cost/cost.h"
#include "cost/timeline.h"
#include "packing/footprint.h"
#include "schedule/tuning.h"
#include "target/multipliers.h"

namespace markeb::schedule {
namespace {

using packing::Kernel;

cost::Access AccessOf(const packing::View& view, const Hwc& shape, Situation::Map map) {
  return {view.type, map.layout, map.port, shape, view.stride_x};
}

cost::Access InputAccess(const Kernel& kernel, size_t operand, const Box& box, const Situation& situation) {
  const packing::Operand& input = kernel.inputs[operand];
  cost::Access access =
      AccessOf(input.view, packing::Footprint(kernel, operand, box).box.size, situation.inputs[operand]);
  access.in_memory = !input.scalar;
  return access;
}

// Whole factors of 16 bits take the output stage's quicker path.
bool NeedsWideScale(const InputStage& stage) {
  return stage.scale.shift > 0 || (int64_t{stage.scale.multiplier} << stage.left_shift) > 0xFFFF;
}

void SetOutputStage(const OutputStage& stage, cost::Workload& workload) {
  workload.lookup = stage.lookup;
  workload.clamps = stage.min > MinOf(workload.ofm.type) || stage.max < MaxOf(workload.ofm.type);
}

// The kernel's own operation, without its links.
cost::Workload HeadWorkload(const target::Npu& npu, const Kernel& kernel, const Box& box, const Situation& situation) {
  cost::Workload workload{kernel.function, packing::Footprint(kernel, 0, box).window, kernel.resize_y, kernel.resize_x};
  workload.ifm = InputAccess(kernel, 0, box, situation);
  if (box.size.h < kernel.shape.h && !IsElementwise(kernel.function) && !IsResize(kernel.function)) {
    // One blocking serves every stripe, so it is chosen for one that is not padded.
    workload.ifm.shape.h += workload.window.y.pad_before + workload.window.y.pad_after;
    workload.window.y.pad_before = workload.window.y.pad_after = 0;
  }
  if (kernel.streamed) {
    workload.function = Function::kConvolution;
    workload.weight_bytes = npu.cores * kernel.streamed->weight_bytes;
    workload.scale_bytes = npu.cores * kernel.streamed->record_bytes;
    workload.block_depth = kernel.streamed->block_depth;
  } else if (kernel.OwnInputCount() == 2) {
    workload.ifm2 = InputAccess(kernel, 1, box, situation);
  }
  workload.ofm = AccessOf(kernel.output(), box.size, situation.output);
  if (!kernel.links.empty()) {
    workload.ofm.type = kernel.links.front().input_type;
    workload.ofm.in_memory = false;
  }
  workload.order = kernel.order;
  workload.wide_accumulator = cost::NeedsWideAccumulator(npu, kernel.function, workload.ifm.type) &&
                              !target::ForbidsWideAccumulator(npu, kernel.filter);
  workload.scales_operands = std::any_of(kernel.inputs.begin(), kernel.inputs.end(),
                                         [](const packing::Operand& input) { return NeedsWideScale(input.stage); });
  SetOutputStage(*kernel.stage, workload);
  return workload;
}

cost::Workload LinkWorkload(const Kernel& kernel, size_t index, const Box& box, const Situation& situation) {
  const packing::Link& link = kernel.links[index];
  cost::Workload workload{link.function};
  workload.ifm = {.type = link.input_type, .shape = box.size, .in_memory = false};
  if (link.other >= 0) workload.ifm2 = InputAccess(kernel, link.other, box, situation);
  workload.ofm = AccessOf(kernel.output(), box.size, situation.output);
  if (index + 1 < kernel.links.size()) {
    workload.ofm.type = kernel.links[index + 1].input_type;
    workload.ofm.in_memory = false;
  }
  SetOutputStage(*link.stage, workload);
  return workload;
}

weights::Traversal TraversalOf(const cost::Workload& workload, const target::Blocking& blocking) {
  return {.depthwise = workload.function == Function::kDepthwise,
          .part_kernel_first = blocking.part_kernel_first,
          .input_bytes = SizeOf(workload.ifm.type),
          .wide_accumulator = workload.wide_accumulator,
          .block_depth = blocking.block.c,
          .micro_block_depth = blocking.micro_block.c,
          .dilation_y = workload.window.y.dilation,
          .dilation_x = workload.window.x.dilation,
          .stride_y = workload.window.y.stride,
          .stride_x = workload.window.x.stride,
          .format = workload.weight_format};
}

}  // namespace

Duration Duration::Times(double share) const {
  const auto scaled = [&](int64_t whole) { return static_cast<int64_t>(static_cast<double>(whole) * share); };
  return {scaled(cycles), scaled(flash_cycles), scaled(cycles) + cold_cycles - cycles};
}

int64_t TileCost::LikelyBytes(double share) const {
  const auto bytes = static_cast<int64_t>(static_cast<double>(weight_bytes) * share);
  return RoundUp(bytes + bytes / tuning::kReserveParts + target::kAlignment, target::kAlignment);
}

Layout PreferredLayout(const packing::Storage& storage, bool in_sram) {
  if (!storage.bricks_allowed) return Layout::kNhwc;
  const int64_t dense = storage.RowBytes(Layout::kNhwc);
  const int64_t padding = storage.RowBytes(Layout::kBricks) - dense;
  const int64_t parts = in_sram ? tuning::kSramBrickPadding : tuning::kArenaBrickPadding;
  return padding * parts <= dense ? Layout::kBricks : Layout::kNhwc;
}

int64_t CommandBytes(const Kernel& kernel, bool repeats) {
  return (repeats ? tuning::kRepeatCommandBytes : tuning::kKernelCommandBytes) +
         tuning::kLinkCommandBytes * std::ssize(kernel.links);
}

TileCost PriceTile(const Kernel& kernel, const Situation& situation, const weights::Statistics* statistics,
                   const target::Target& target, Memo& memo) {
  TileCost result{situation};
  if (kernel.engine != packing::Engine::kNpu) {
    const packing::View& moved = kernel.engine == packing::Engine::kScatter ? kernel.inputs[0].view : kernel.output();
    const int64_t cycles = cost::DmaCycles(target, situation.inputs[0].port, situation.output.port,
                                           moved.shape.Elements() * SizeOf(moved.type));
    result.direct = result.buffered = {cycles, 0, cycles};
    return result;
  }
  const int64_t top = RoundDown((kernel.shape.h - situation.tile.h) / 2, packing::RowGranule(kernel));
  const Box box{{top, 0, 0}, situation.tile};
  cost::Workload workload = HeadWorkload(target.npu, kernel, box, situation);
  workload.weight_format = situation.format.value_or(target::WeightFormat{});
  workload.weight_port = situation.weights_in_sram ? target.cache_port : target.constant_port;

  if (kernel.streamed) workload.weight_port = situation.inputs[1].port;
  const auto set_weights = [&](const target::Blocking& blocking) {
    if (kernel.filter == nullptr) return;
    result.traversal = TraversalOf(workload, blocking);
    result.weight_bytes = weights::EstimateBytes(target.npu, *kernel.filter, *statistics, box.size.c, result.traversal);
    workload.scale_bytes = target::kScaleRecordBytes * box.size.c;
    workload.weight_bytes = std::max(target::kAlignment, result.weight_bytes - workload.scale_bytes);
    workload.zero_weight_share = statistics->zero_share;
  };
  // The size depends a little on the blocking, which depends on the size. So start from a likely blocking.
  const auto likely_bytes = [&](bool part_kernel_first) {
    set_weights({{1, 1, 64}, target.npu.micro_block, part_kernel_first});
    return workload.weight_bytes;
  };
  const int64_t part_kernel_bytes = likely_bytes(workload.function == Function::kConvolution);
  workload.part_kernel_extra_bytes = part_kernel_bytes - likely_bytes(false);
  const std::optional<target::Blocking> blocking = memo.BlockingOf(workload);
  if (!blocking) return {.situation = situation, .fits = false};
  result.blocking = *blocking;
  workload.part_kernel_extra_bytes = 0;
  set_weights(*blocking);
  result.weight_reads = CeilDiv(box.size.h, blocking->block.h) * CeilDiv(box.size.w, blocking->block.w);

  const auto estimate = [&](int weight_port) {
    if (!kernel.streamed) workload.weight_port = weight_port;
    const cost::Timing timing = cost::CalibratedTiming(target.npu);
    cost::Breakdown parts = cost::Analyse(target, workload, *blocking, timing);
    for (size_t link = 0; link < kernel.links.size(); ++link)
      parts = cost::Chain(parts, cost::Analyse(target, LinkWorkload(kernel, link, box, situation), *blocking, timing),
                          timing);
    // As if it followed another like itself.
    const auto overlapped_blocks = static_cast<int>(std::min(tuning::kOverlappedBlocks, parts.blocks / 2));
    const double gap = cost::KernelStep(parts, parts, overlapped_blocks).gap;
    return Duration{cost::WholeNumber(parts.total + gap), cost::WholeNumber(parts.port[target.constant_port]),
                    cost::WholeNumber(parts.total + std::max(gap, parts.fill))};
  };
  result.direct = estimate(target.constant_port);
  result.buffered = kernel.filter != nullptr ? estimate(target.cache_port) : result.direct;
  return result;
}

}  // namespace markeb::schedule
