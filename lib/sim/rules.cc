#include "sim/rules.h"

#include <algorithm>

#include "support/math.h"

namespace markeb::sim {
namespace {

using enum Fault;

void CheckAddressing(const char* name, const FeatureMap& map, bool is_input, Recorder& r) {
  if (!map.in_memory()) return;
  const bool bricks = map.layout == Layout::kBricks;
  const int64_t unit = bricks ? target::kAlignment : SizeOf(map.type);
  r.Require(bricks || map.tile_count == 1, kLimit, "the %s is NHWC and has %d tiles; only bricks may have several",
            name, map.tile_count);
  Hwc largest = {1, 1, bricks ? CeilDiv(map.shape.c, kBrickDepth) : 1};
  for (const Tile& tile : std::span(map.tiles).first(map.tile_count)) {
    r.Require(tile.base % unit == 0, kAlignment, "the %s's base is %d; it must be a multiple of %d", name, tile.base,
              unit);
    largest = {std::max(largest.h, tile.rows.size()), std::max(largest.w, tile.columns.size()), largest.c};
  }
  for (const auto& [count, stride] :
       {std::pair(largest.h, map.stride_y), std::pair(largest.w, map.stride_x), std::pair(largest.c, map.stride_c)}) {
    if (count == 1) continue;
    r.Require(stride % unit == 0, kAlignment, "the %s has a stride of %d; it must be a multiple of %d", name, stride,
              unit);
    r.Require(stride > 0 || (stride < 0 && !is_input && !bricks), kUnknownBehaviour, "the %s has a stride of %d", name,
              stride);
  }
}

void CheckConstantSpans(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const auto check_alignment = [&](const char* name, const Span& span) {
    r.Require(span.size_bytes == 0 || (span.offset | span.size_bytes) % target::kAlignment == 0, kAlignment,
              "%d bytes of %s start at %d; both must be multiples of 16", span.size_bytes, name, span.offset);
  };
  for (const Span& span : kernel.weights) check_alignment("weights", span);
  for (const Span& span : kernel.scales) check_alignment("scales", span);
  for (int core = 0; core < npu.cores; ++core) {
    const int64_t channels = (kernel.shape.c + npu.cores - 1 - core) / npu.cores;
    const int64_t scale_bytes = kernel.scales[core].size_bytes;
    r.Require(!kernel.per_channel || scale_bytes >= kScaleRecordBytes * channels, kLimit,
              "%d bytes of scales are too few for %d channels", scale_bytes, channels);
    r.Require(!HasWeights(kernel.function) || (kernel.weights[core].size_bytes > 0) == (channels > 0), kLimit,
              "core %d has %d channels and %d bytes of weights", core, channels, kernel.weights[core].size_bytes);
  }
}

void CheckWindow(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const Window& window = kernel.window;
  for (const WindowAxis* axis : {&window.y, &window.x}) {
    r.Require(axis->stride <= 3, kLimit, "the stride is %d; the most is 3", axis->stride);
    r.Require(axis->stride == 1 || window.upscale == Upscale::kNone, kLimit, "upscaling needs stride 1");
    r.Require(axis->dilation == 1 || HasWeights(kernel.function), kLimit, "only weights can be dilated");
    // A U85 runs a large stride one tap at a time, so a window may be all padding.
    const bool may_be_empty =
        npu.isa == target::Isa::kU85 && (HasWeights(kernel.function) || kernel.function == Function::kMatMul ||
                                         kernel.function == Function::kSumPool || LeavesAccumulators(kernel));
    r.Require(may_be_empty || std::max(axis->pad_before, axis->pad_after) < axis->Extent(), kUnknownBehaviour,
              "padding of %d and %d with a kernel of %d leaves a window without input", axis->pad_before,
              axis->pad_after, axis->Extent());
    r.Require(axis->pad_after <= 128, kLimit, "the padding is %d; the most is 128", axis->pad_after);
  }
  r.Require(!kernel.blocking.part_kernel_first || kernel.function == Function::kConvolution, kLimit,
            "only a convolution can go part kernel first");
  if (kernel.function == Function::kDepthSum) {
    r.Require(kernel.shape.c == 1 && window.y.taps * window.x.taps == 1 && window.upscale == Upscale::kNone, kLimit,
              "REDUCE_SUM needs a 1x1 kernel, no upscaling and an OFM of depth 1");
    r.Require(kernel.ifm.zero_point == 0, kUnknownBehaviour, "REDUCE_SUM has an input zero point");
  }
}

}  // namespace

void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  CheckAddressing("IFM", kernel.ifm, true, r);
  CheckAddressing("IFM2", kernel.ifm2, true, r);
  CheckAddressing("OFM", kernel.ofm, false, r);
  CheckConstantSpans(npu, kernel, r);
  CheckWindow(npu, kernel, r);
  r.Require(!IsBinary(kernel.function) || kernel.ifm.type == kernel.ifm2.type, kUnknownBehaviour,
            "the operands are %s and %s; they must have one type", NameOf(kernel.ifm.type), NameOf(kernel.ifm2.type));
  const Activation& activation = kernel.activation;
  r.Require(!activation.clamps || activation.min <= activation.max, kUnknownBehaviour, "the clamp is %d to %d",
            activation.min, activation.max);
  if (npu.isa == target::Isa::kU55) {
    u55::CheckKernelRules(npu, kernel, r);
  } else {
    u85::CheckKernelRules(npu, kernel, r);
  }
}

void CheckDmaRules(const target::Npu& npu, const Dma& dma, Recorder& r) {
  const bool to_table = dma.destination.region == kTableRegion;
  int64_t aligned = npu.dma_alignment > 1 ? dma.source.offset : 0;
  if (npu.dma_alignment > 1 || to_table) aligned |= dma.destination.offset | dma.run_bytes;
  r.Require(aligned % target::kAlignment == 0, kAlignment, "a DMA of %d bytes from %d to %d needs multiples of 16",
            dma.run_bytes, dma.source.offset, dma.destination.offset);
  r.Require(dma.run_bytes > 0, kUnknownBehaviour, "a DMA moves no bytes");
  r.Require(!to_table || (dma.runs * dma.planes == 1 && !dma.indexed()), kUnknownBehaviour,
            "a DMA to the table memory is not linear");
  r.Require((dma.indices.offset | dma.indices.plane_stride) % 4 == 0, kAlignment,
            "a DMA's indices are not at multiples of 4");
}

int64_t PassDepth(const target::Npu& npu, const Kernel& kernel) {
  return npu.isa == target::Isa::kU55 ? u55::PassDepth(kernel) : u85::PassDepth(npu, kernel);
}

}  // namespace markeb::sim
