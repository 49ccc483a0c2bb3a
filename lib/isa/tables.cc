#include "isa/tables.h"

#include "isa/registers.h"

namespace markeb::isa {
namespace {

using enum CommandKind;

// Arm's older compiler fills the whole parameter of a negative stride, so no bit of it counts as reserved.
#define MARKEB_MAP_COMMANDS(map, NAME)                                                                            \
  {map.region, NAME "_REGION", kNumber, 7}, {map.zero_point, NAME "_ZERO_POINT", kSignedNumber, 0xFFFF},          \
      {map.width0_m1, NAME "_WIDTH0_M1", kNumber, 0xFFFF}, {map.height0_m1, NAME "_HEIGHT0_M1", kNumber, 0xFFFF}, \
      {map.height1_m1, NAME "_HEIGHT1_M1", kNumber, 0xFFFF}, {map.base[0], NAME "_BASE0", kAddress, 0xFF},        \
      {map.base[1], NAME "_BASE1", kAddress, 0xFF}, {map.base[2], NAME "_BASE2", kAddress, 0xFF},                 \
      {map.base[3], NAME "_BASE3", kAddress, 0xFF}, {map.stride_x, NAME "_STRIDE_X", kStride, 0xFFFF},            \
      {map.stride_y, NAME "_STRIDE_Y", kStride, 0xFFFF}, {map.stride_c, NAME "_STRIDE_C", kStride, 0xFFFF}

constexpr CommandInfo kSharedCommands[] = {
    {kOpStop, "OP_STOP", kOperation, 0xFFFF},
    {kOpIrq, "OP_IRQ", kOperation, 0xFFFF},
    {kOpDepthwise, "OP_DEPTHWISE", kOperation, 0},
    {kOpPool, "OP_POOL", kOperation, 7},
    {kOpElementwise, "OP_ELEMENTWISE", kOperation, 0x3F},
    {kOpDmaStart, "OP_DMA_START", kOperation, 0},
    {kOpDmaWait, "OP_DMA_WAIT", kOperation, 3},
    {kOpPmuMask, "OP_PMU_MASK", kOperation, 1},
    MARKEB_MAP_COMMANDS(kIfm, "IFM"),
    MARKEB_MAP_COMMANDS(kIfm2, "IFM2"),
    MARKEB_MAP_COMMANDS(kOfm, "OFM"),
    {kIfmPadTop, "IFM_PAD_TOP", kNumber, 0x7F},
    {kIfmPadLeft, "IFM_PAD_LEFT", kNumber, 0x7F},
    {kIfmPadRight, "IFM_PAD_RIGHT", kNumber, 0xFF},
    {kIfmPadBottom, "IFM_PAD_BOTTOM", kNumber, 0xFF},
    {kIfmDepthM1, "IFM_DEPTH_M1", kNumber, 0xFFFF},
    {kIfmUpscale, "IFM_UPSCALE", kNumber, 3},
    {kOfmWidthM1, "OFM_WIDTH_M1", kNumber, 0xFFFF},
    {kOfmHeightM1, "OFM_HEIGHT_M1", kNumber, 0xFFFF},
    {kOfmDepthM1, "OFM_DEPTH_M1", kNumber, 0xFFFF},
    {kKernelWidthM1, "KERNEL_WIDTH_M1", kNumber, 0xFFFF},
    {kKernelHeightM1, "KERNEL_HEIGHT_M1", kNumber, 0xFFFF},
    {kKernelStride, "KERNEL_STRIDE", kFields, 0x27F},
    {kActivationMin, "ACTIVATION_MIN", kSignedNumber, 0xFFFF},
    {kActivationMax, "ACTIVATION_MAX", kSignedNumber, 0xFFFF},
    {kWeightRegion, "WEIGHT_REGION", kNumber, 7},
    {kScaleRegion, "SCALE_REGION", kNumber, 7},
    {kDmaSize0, "DMA0_SIZE0", kNumber, 0xFFFF},
    {kDmaSize1, "DMA0_SIZE1", kNumber, 0xFFFF},
    {0x4020, "WEIGHT_BASE", kAddress, 0xFF},
    {0x4021, "WEIGHT_LENGTH", kNumber, 0},
    {0x4022, "SCALE_BASE", kAddress, 0xFF},
    {0x4023, "SCALE_LENGTH", kNumber, 0, 0xFFFFF},
    {kDmaSrc, "DMA0_SRC", kAddress, 0xFF},
    {kDmaDst, "DMA0_DST", kAddress, 0xFF},
    {kDmaLen, "DMA0_LEN", kAddress, 0xFF},
};
#undef MARKEB_MAP_COMMANDS

}  // namespace

CommandTable::CommandTable(const target::Npu& npu) {
  const auto add = [this](std::span<const CommandInfo> commands) {
    for (const CommandInfo& info : commands) slots_[SlotOf(info.code)] = &info;
  };
  add(kSharedCommands);
  if (npu.isa == target::Isa::kU85) {
    add(u85::Commands());
    return;
  }
  add(u55::Commands());
  if (npu.family == target::Family::kU65) add(u55::U65Commands());
}

}  // namespace markeb::isa
