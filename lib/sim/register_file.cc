#include "sim/register_file.h"

#include <algorithm>

#include "support/math.h"

namespace markeb::sim {
namespace {

void AddTile(FeatureMap& map, Range rows, Range columns, int64_t base) {
  rows.end = std::min(rows.end, map.shape.h);
  columns.end = std::min(columns.end, map.shape.w);
  if (!rows.empty() && !columns.empty()) map.tiles[map.tile_count++] = {rows, columns, base};
}

StatusOr<int64_t> InputSize(const char* axis, const WindowAxis& window, int64_t outputs, Upscale upscale) {
  const int64_t size = (outputs - 1) * window.stride + window.Extent() - window.pad_before - window.pad_after;
  if (size < 1) return InvalidModel("the padding leaves no input %s", axis);
  return upscale == Upscale::kNone ? size : CeilDiv(size, 2);
}

}  // namespace

Hwc BroadcastShape(const Hwc& shape, uint32_t broadcast) {
  return {isa::kBroadcastH.Get(broadcast) != 0 ? 1 : shape.h, isa::kBroadcastW.Get(broadcast) != 0 ? 1 : shape.w,
          isa::kBroadcastC.Get(broadcast) != 0 ? 1 : shape.c};
}

Status RegisterReader::ReadFormat(const isa::MapRegisters& registers, FeatureMap& map) {
  using enum DataType;
  const uint32_t precision = Parameter(registers.precision);
  const bool is_output = registers.precision == isa::kOfm.precision;
  const uint32_t size = (is_output ? isa::kOfmPrecisionSize : isa::kIfmPrecisionSize).Get(precision);
  const bool is_signed = isa::kPrecisionSigned.Get(precision) != 0;
  if (size >= 2 && !is_signed) NoteUnknown("unsigned data of more than 16 bits");
  constexpr DataType kTypes[4][2] = {{kUint8, kInt8}, {kUint16, kInt16}, {kInt32, kInt32}, {kInt64, kInt64}};
  map.type = kTypes[size][is_signed ? 1 : 0];
  const uint32_t layout = isa::kPrecisionBricks.Get(precision);
  if (layout > 1) return InvalidModel("there is no feature map layout %d", layout);
  map.layout = layout == 1 ? Layout::kBricks : Layout::kNhwc;
  return OkStatus();
}

void RegisterReader::ReadAddressing(const isa::MapRegisters& registers, const Hwc& shape, bool stacked,
                                    FeatureMap& map) {
  map.storage = Storage::kMemory;
  map.shape = shape;
  map.region = static_cast<int>(Parameter(registers.region));
  map.stride_y = Stride(registers.stride_y);
  map.stride_x = Stride(registers.stride_x);
  map.stride_c = Stride(registers.stride_c);
  if (map.layout == Layout::kBricks) {
    map.stride_x = kBrickDepth * SizeOf(map.type);
  } else {
    map.stride_c = 0;
  }
  const int64_t width = Count(registers.width0_m1);
  const int64_t left = Count(registers.height0_m1);
  const int64_t right = Count(registers.height1_m1);
  const auto base = [&](int tile) { return Address(registers.base[tile]); };
  if (stacked) {
    AddTile(map, {0, left}, {0, shape.w}, base(0));
    AddTile(map, {left, right}, {0, shape.w}, base(1));
    AddTile(map, {std::max(left, right), shape.h}, {0, shape.w}, base(2));
    return;
  }
  AddTile(map, {0, left}, {0, width}, base(0));
  AddTile(map, {0, right}, {width, shape.w}, base(1));
  AddTile(map, {left, shape.h}, {0, width}, base(2));
  AddTile(map, {right, shape.h}, {width, shape.w}, base(3));
}

void RegisterReader::ReadShapes(Kernel& kernel) {
  kernel.shape = {Count(isa::kOfmHeightM1), Count(isa::kOfmWidthM1), Count(isa::kOfmDepthM1)};
  kernel.blocking.block = {Count(isa::kOfmBlockHeightM1), Count(isa::kOfmBlockWidthM1), Count(isa::kOfmBlockDepthM1)};
  kernel.block_dependency = static_cast<int>(Parameter(isa::kBlockDep));
}

StatusOr<Hwc> RegisterReader::ReadWindow(Kernel& kernel) {
  const uint32_t bits = Parameter(isa::kKernelStride);
  const auto axis = [&](isa::Code extent, isa::Field low, isa::Field high, isa::Field dilated, isa::Code before,
                        isa::Code after) {
    const int64_t dilation = dilated.Get(bits) + 1;
    if (Parameter(extent) % dilation != 0) NoteUnknown("a dilated kernel with an even extent");
    return WindowAxis{Parameter(extent) / dilation + 1, low.Get(bits) + 2 * high.Get(bits) + 1, dilation,
                      Parameter(before), Parameter(after)};
  };
  Window& window = kernel.window;
  window.y = axis(isa::kKernelHeightM1, isa::kStrideYLow, isa::kStrideYHigh, isa::kDilationY, isa::kIfmPadTop,
                  isa::kIfmPadBottom);
  window.x = axis(isa::kKernelWidthM1, isa::kStrideXLow, isa::kStrideXHigh, isa::kDilationX, isa::kIfmPadLeft,
                  isa::kIfmPadRight);
  kernel.blocking.part_kernel_first = isa::kPartKernelFirst.Get(bits) != 0;
  if (isa::kSmallSubKernels.Get(bits) != 0) NoteUnknown("4x4 sub-kernels");
  const uint32_t upscale = Parameter(isa::kIfmUpscale);
  if (upscale > 2) return InvalidModel("there is no IFM_UPSCALE mode %d", upscale);
  window.upscale = static_cast<Upscale>(upscale);

  Hwc input = kernel.shape;
  MARKEB_ASSIGN_OR_RETURN(input.h, InputSize("rows", window.y, kernel.shape.h, window.upscale));
  MARKEB_ASSIGN_OR_RETURN(input.w, InputSize("columns", window.x, kernel.shape.w, window.upscale));
  if (MixesChannels(kernel.function)) input.c = Count(isa::kIfmDepthM1);
  return input;
}

Dma RegisterReader::ReadPlainDma() {
  Dma dma;
  dma.source = {static_cast<int>(isa::kDmaRegion.Get(Parameter(isa::kDmaSrcRegion))), Address(isa::kDmaSrc)};
  const uint32_t destination = Parameter(isa::kDmaDstRegion);
  dma.destination = {static_cast<int>(isa::kDmaRegion.Get(destination)), Address(isa::kDmaDst)};
  dma.run_bytes = Address(isa::kDmaLen);
  if (isa::kDmaInternal.Get(destination) != 0) {
    const uint32_t every_core = (1U << npu_.cores) - 1;
    if ((destination & every_core) != every_core) NoteUnknown("a table that is not sent to every core");
    dma.destination.region = kTableRegion;
  }
  return dma;
}

}  // namespace markeb::sim
