#include "isa/tables.h"

#include "isa/u85/registers.h"

namespace markeb::isa::u85 {
namespace {

using enum CommandKind;

constexpr CommandInfo kCommands[] = {
    {kOpConv, "OP_CONV", kOperation, 1},
    {kOpResize, "OP_RESIZE", kOperation, 3},
    {kOpKernelWait, "OP_KERNEL_WAIT", kOperation, 1},
    {kOpBranch, "OP_BRANCH", kOperation, 1},
    {kIfm.precision, "IFM_PRECISION", kFields, 0xC0CD},
    {kIfm2.precision, "IFM2_PRECISION", kFields, 0xC0CD},
    {kOfm.precision, "OFM_PRECISION", kFields, 0xFFC7},
    {kIfmBroadcast, "IFM_BROADCAST", kFields, 0xF},
    {kIfm2Broadcast, "IFM2_BROADCAST", kFields, 0xF},
    {kOfmBlockWidthM1, "OFM_BLK_WIDTH_M1", kNumber, 0x7F},
    {kOfmBlockHeightM1, "OFM_BLK_HEIGHT_M1", kNumber, 0x7F},
    {kOfmBlockDepthM1, "OFM_BLK_DEPTH_M1", kNumber, 0x3FF},
    {kAccFormat, "ACC_FORMAT", kFields, 0x773},
    {kActivation, "ACTIVATION", kFields, 0x10FF},
    {kResizeX.numerator_m1, "RESIZE_X_SCALE_N_M1", kNumber, 0x7FF},
    {kResizeY.numerator_m1, "RESIZE_Y_SCALE_N_M1", kNumber, 0x7FF},
    {kResizeX.offset, "RESIZE_X_OFFSET", kFields, 0xFFF},
    {kResizeY.offset, "RESIZE_Y_OFFSET", kFields, 0xFFF},
    {kResizeX.steps, "RESIZE_X", kFields, 0x7FFF, 0x07FF07FF},
    {kResizeY.steps, "RESIZE_Y", kFields, 0x7FFF, 0x07FF07FF},
    {kWeightFormat, "WEIGHT_FORMAT", kFields, 0x11},
    {kBlockDep, "BLOCKDEP", kNumber, 7},
    {kDmaSrcRegion, "DMA0_SRC_REGION", kFields, 0xE07},
    {kDmaDstRegion, "DMA0_DST_REGION", kFields, 0x907},
    {kDmaIdxRegion, "DMA0_IDX_REGION", kNumber, 7},
    {kOfmScale, "OFM_SCALE", kScale, 0xE7FF, 0x7FFFFFFF},
    {kIfmScale, "IFM_SCALE", kScale, 0x27FF, 0x7FFFFFFF},
    {kIfm2Scale, "IFM2_SCALE", kScale, 0x27FF, 0x7FFFFFFF},
    {kOpScalar, "OP_SCALAR", kSignedNumber, 0},
    {kDmaSrcStride0, "DMA0_SRC_STRIDE0", kStride, 0xFF},
    {kDmaSrcStride1, "DMA0_SRC_STRIDE1", kStride, 0xFF},
    {kDmaDstStride0, "DMA0_DST_STRIDE0", kStride, 0xFF},
    {kDmaDstStride1, "DMA0_DST_STRIDE1", kStride, 0xFF},
    {kDmaIdx, "DMA0_IDX", kAddress, 0xFF},
    {kDmaIdxMax, "DMA0_IDX_MAX", kNumber, 0, 0x7FFFFFFF},
    {kDmaIdxSkip1, "DMA0_IDX_SKIP1", kAddress, 0xFF},
    {kWeights[1].base, "WEIGHT1_BASE", kAddress, 0xFF},
    {kWeights[1].length, "WEIGHT1_LENGTH", kNumber, 0},
    {kWeights[2].base, "WEIGHT2_BASE", kAddress, 0xFF},
    {kWeights[2].length, "WEIGHT2_LENGTH", kNumber, 0},
    {kWeights[3].base, "WEIGHT3_BASE", kAddress, 0xFF},
    {kWeights[3].length, "WEIGHT3_LENGTH", kNumber, 0},
};

}  // namespace

std::span<const CommandInfo> Commands() { return kCommands; }

}  // namespace markeb::isa::u85
