#include "isa/tables.h"

#include "isa/u55/registers.h"

namespace markeb::isa::u55 {
namespace {

using enum CommandKind;

constexpr CommandInfo kCommands[] = {
    {kOpConv, "OP_CONV", kOperation, 0},
    {kOpKernelWait, "OP_KERNEL_WAIT", kOperation, 3},
    {kIfm.precision, "IFM_PRECISION", kFields, 0xC3CD},
    {kIfm2.precision, "IFM2_PRECISION", kFields, 0x00CD},
    {kOfm.precision, "OFM_PRECISION", kFields, 0xC1C7},
    {kIfmIbEnd, "IFM_IB_END", kNumber, 0x3F},
    {kOfmBlockWidthM1, "OFM_BLK_WIDTH_M1", kNumber, 0x3F},
    {kOfmBlockHeightM1, "OFM_BLK_HEIGHT_M1", kNumber, 0x1F},
    {kOfmBlockDepthM1, "OFM_BLK_DEPTH_M1", kNumber, 0x7F},
    {kAccFormat, "ACC_FORMAT", kNumber, 3},
    {kActivation, "ACTIVATION", kFields, 0x701F},
    {kAbStart, "AB_START", kNumber, 0x3F},
    {kBlockDep, "BLOCKDEP", kNumber, 3},
    {kDmaSrcRegion, "DMA0_SRC_REGION", kFields, 0x607},
    {kDmaDstRegion, "DMA0_DST_REGION", kFields, 0x707},
    {kIfm2Broadcast, "IFM2_BROADCAST", kFields, 0xC7},
    {kIfm2Scalar, "IFM2_SCALAR", kSignedNumber, 0xFFFF},
    {kIfm2IbStart, "IFM2_IB_START", kNumber, 0x3F},
    {kOfmScale, "OFM_SCALE", kScale, 0x3F},
    {kOpaScale, "OPA_SCALE", kScale, 0x3F},
    {kOpbScale, "OPB_SCALE", kScale, 0},
};

constexpr CommandInfo kU65Commands[] = {
    {kParallelMode, "PARALLEL_MODE", kNumber, 1},
    {kDmaSkip0, "DMA0_SKIP0", kAddress, 0xFF},
    {kDmaSkip1, "DMA0_SKIP1", kAddress, 0xFF},
    {kWeights[1].base, "WEIGHT1_BASE", kAddress, 0xFF},
    {kWeights[1].length, "WEIGHT1_LENGTH", kNumber, 0},
    {kScales[1].base, "SCALE1_BASE", kAddress, 0xFF},
    {kScales[1].length, "SCALE1_LENGTH", kNumber, 0, 0xFFFFF},
};

}  // namespace

std::span<const CommandInfo> Commands() { return kCommands; }
std::span<const CommandInfo> U65Commands() { return kU65Commands; }

}  // namespace markeb::isa::u55
