#include "lowering/stream/setup.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cost/cost.h"
#include "lowering/stream/block_dependency.h"
#include "support/math.h"

namespace markeb::lowering {
namespace {

cost::Access AccessOf(const Operand& operand) {
  return {.type = operand.map.type,
          .layout = operand.map.layout,
          .shape = operand.map.shape,
          .in_memory = InMemory(operand)};
}

}  // namespace

cost::Workload GeometryOf(const target::Npu& npu, const KernelOperation& op) {
  return {
      .function = op.function,
      .window = op.window,
      .resize_y = op.resize_y,
      .resize_x = op.resize_x,
      .ifm = AccessOf(op.ifm),
      .ifm2 = op.ifm2 ? std::optional(AccessOf(*op.ifm2)) : std::nullopt,
      .ofm = {.type = op.ofm.type, .layout = op.ofm.layout, .shape = op.shape, .in_memory = !op.ofm.chain_buffer},
      .order = op.order,
      .wide_accumulator = (cost::NeedsWideAccumulator(npu, op.function, op.ifm.map.type) && !op.narrow_accumulator) ||
                          op.ifm.map.type == DataType::kInt64,
      .lookup = op.stage->lookup,
      .weight_format = op.weight_format};
}

uint32_t PrecisionBits(const FeatureMap& map, isa::Field size) {
  return isa::kPrecisionSigned(IsSigned(map.type)) | size(std::countr_zero(static_cast<unsigned>(SizeOf(map.type)))) |
         isa::kPrecisionBricks(map.layout == Layout::kBricks);
}

uint32_t BroadcastBits(const FeatureMap& map, const Hwc& shape) {
  return isa::kBroadcastH(map.shape.h != shape.h) | isa::kBroadcastW(map.shape.w != shape.w) |
         isa::kBroadcastC(map.shape.c != shape.c);
}

// Nothing says that the hardware ignores a tile or a stride that no element needs: it may size its bursts by them. So
// they hold what Vela writes, never what an earlier operation left.
void SetAddressing(const isa::MapRegisters& codes, const FeatureMap& map, RegisterList& list) {
  const auto [h, w, c] = map.shape;
  const bool wraps = map.wrap_row > 0 && map.wrap_row < h;
  list.Set(codes.region, map.region);
  list.SetAddress(codes.base[0], map.base);
  list.SetAddress(codes.base[1], 0);
  list.SetAddress(codes.base[2], wraps ? map.wrap_base : 0);
  list.SetAddress(codes.base[3], 0);
  list.Set(codes.width0_m1, w - 1);
  for (isa::Code code : {codes.height0_m1, codes.height1_m1}) list.Set(code, (wraps ? map.wrap_row : h) - 1);

  // An axis with one element has the stride of a dense map, but a lone column keeps the size of its tensor's pixels.
  const int64_t element = SizeOf(map.type);
  int64_t stride_x = kBrickDepth * element;
  int64_t stride_c = element;
  int64_t row_bytes = 0;
  if (map.layout == Layout::kBricks) {
    stride_c = c > kBrickDepth ? map.stride_c : w * stride_x;
    row_bytes = CeilDiv(c, kBrickDepth) * stride_c;
  } else {
    stride_x = w > 1 ? map.stride_x : std::max(map.stride_x, c * element);
    row_bytes = w > 1 ? w * std::abs(stride_x) : c * element;
  }
  list.SetAddress(codes.stride_y, h > 1 ? map.stride_y : row_bytes);
  list.SetAddress(codes.stride_x, stride_x);
  list.SetAddress(codes.stride_c, stride_c);
}

void SetShapes(const KernelOperation& op, RegisterList& list) {
  list.Set(isa::kOfmHeightM1, op.shape.h - 1);
  list.Set(isa::kOfmWidthM1, op.shape.w - 1);
  list.Set(isa::kOfmDepthM1, op.shape.c - 1);
  list.Set(isa::kOfmBlockHeightM1, op.blocking.block.h - 1);
  list.Set(isa::kOfmBlockWidthM1, op.blocking.block.w - 1);
  list.Set(isa::kOfmBlockDepthM1, op.blocking.block.c - 1);
  list.Set(isa::kIfmUpscale, static_cast<int>(op.window.upscale));
}

void SetWindow(const KernelOperation& op, RegisterList& list) {
  const WindowAxis& y = op.window.y;
  const WindowAxis& x = op.window.x;
  list.Set(isa::kIfmPadTop, y.pad_before);
  list.Set(isa::kIfmPadLeft, x.pad_before);
  list.Set(isa::kIfmPadBottom, y.pad_after);
  list.Set(isa::kIfmPadRight, x.pad_after);
  list.Set(isa::kKernelHeightM1, y.Extent() - 1);
  list.Set(isa::kKernelWidthM1, x.Extent() - 1);
  list.Set(isa::kKernelStride,
           isa::StrideBits(y.stride, x.stride) | isa::kDilationY(y.dilation == 2) | isa::kDilationX(x.dilation == 2) |
               isa::kPartKernelFirst(op.function == Function::kConvolution && op.blocking.part_kernel_first));
}

void SetSpans(isa::Code region, std::span<const isa::SpanRegisters> codes, const std::vector<Span>& spans,
              RegisterList& list) {
  list.Set(region, spans.front().region);
  for (size_t i = 0; i < spans.size(); ++i) {
    list.SetAddress(codes[i].base, spans[i].offset);
    list.SetWithPayload(codes[i].length, 0, spans[i].size_bytes);
  }
}

}  // namespace markeb::lowering
