// The commands and fields of the U85 alone.
#pragma once

#include "isa/registers.h"
#include "support/geometry.h"

namespace markeb::isa::u85 {

inline constexpr Code kOpResize = 0x007;
inline constexpr Code kOpBranch = 0x4100;  // Parameter 1: only if the result flag is set. Payload: the target.

// The parameters of the operations.
inline constexpr uint16_t kConvWeightsFromIfm2 = 1;
enum class PoolMode : uint8_t { kMax, kAverage, kReduceSum, kSum, kNone, kMin, kArgMaxX, kArgMaxY };
enum class ResizeMode : uint8_t { kBilinear, kReplicate, kNearest };
enum class ElementwiseMode : uint8_t {
  kMul,
  kAdd,
  kSub,
  kMin,
  kMax,
  kLeakyRelu,
  kAbs,
  kClz,
  kShr,
  kShl,
  kLsr,
  kDiv,
  kEqual = 16,
  kNotEqual,
  kGreaterEqual,
  kGreater,
  kAnd = 33,
  kOr,
  kXor,
  kNot,
  kAndNot = 42,
};

inline constexpr Code kIfmBroadcast = 0x108;
inline constexpr Code kWeightFormat = 0x12E;
inline constexpr Code kDmaIdxRegion = 0x134;
inline constexpr Code kIfmScale = 0x4025;
inline constexpr Code kIfm2Scale = 0x4026;
inline constexpr Code kOpScalar = 0x4027;
inline constexpr Code kDmaSrcStride0 = 0x4033;
inline constexpr Code kDmaSrcStride1 = 0x4034;
inline constexpr Code kDmaDstStride0 = 0x4035;
inline constexpr Code kDmaDstStride1 = 0x4036;
inline constexpr Code kDmaIdx = 0x4037;
inline constexpr Code kDmaIdxMax = 0x4038;
inline constexpr Code kDmaIdxSkip1 = 0x4039;

// For each weight decoder.
inline constexpr std::array<SpanRegisters, 4> kWeights = {
    {{0x4020, 0x4021}, {0x4090, 0x4091}, {0x4092, 0x4093}, {0x4094, 0x4095}}};
inline constexpr SpanRegisters kScales = {0x4022, 0x4023};

struct ResizeRegisters {
  Code numerator_m1;
  Code offset;
  Code steps;
};
inline constexpr ResizeRegisters kResizeX = {0x12A, 0x12C, 0x4096};
inline constexpr ResizeRegisters kResizeY = {0x12B, 0x12D, 0x4097};
inline constexpr Field kResizeOffset = {0, 12};  // Signed.
// The steps over one output and over a block less one: whole parts in the parameter, remainders in the payload.
inline constexpr Field kResizeOneWhole = {0, 4};
inline constexpr Field kResizeBlockWhole = {4, 11};
inline constexpr Field kResizeOneRemainder = {0, 11};
inline constexpr Field kResizeBlockRemainder = {16, 11};

// The PRECISION registers.
enum class Storage : uint8_t { kTile2x2, kTile3x1, kChained, kNone };
enum class Reverse : uint8_t { kNone, kH, kW, kC };
enum class Transpose : uint8_t { kHwc = 0, kWhc = 1, kHcw = 2, kWch = 3, kChw = 6, kCwh = 7 };
inline constexpr Field kOfmPrecisionReverse = {9, 2};
inline constexpr Field kOfmPrecisionTranspose = {11, 3};
inline constexpr Field kPrecisionStorage = {14, 2};

// The SCALE registers. The inputs' have the first two modes only.
enum class RoundingMode : uint8_t {
  kDoubleSymmetric,
  kNatural,
  kDoubleAsymmetric,
  kSymmetric,
  kTruncateToZero,
  kTruncateToLower,
};
inline constexpr Field kScaleDoubleRound = {6, 5};
inline constexpr Field kScaleRounding = {13, 3};

// ACC_FORMAT.
enum class AccInput : uint8_t { kReset, kKeep, kIfm2 };
inline constexpr Field kAccWide = {0, 2};
inline constexpr Field kAccInput = {4, 2};
inline constexpr Field kAccOutputDisabled = {6, 1};
inline constexpr Field kAccMicroBlock = {8, 3};  // An index into kMicroBlockShapes.
inline constexpr std::array<Hwc, 6> kMicroBlockShapes = {{{1, 1}, {1, 2}, {1, 4}, {2, 2}, {2, 4}, {4, 4}}};

// ACTIVATION. A table of n bytes with index i starts at byte i * n.
enum class TableType : uint8_t {
  kNone = 0,
  kU8U8 = 1,
  kS8S8 = 4,
  kS8S16 = 5,
  kS8S32 = 7,
  kS16S16 = 8,
  kS16S32 = 9,
  kTanh = 10,
  kSigmoid = 11,
};
inline constexpr Field kActivationTableType = {0, 5};
inline constexpr Field kActivationTableIndex = {5, 3};
inline constexpr Field kActivationClampOff = {12, 1};

inline constexpr Field kWeightFormatFast = {0, 1};
inline constexpr Field kWeightFormatSparse = {4, 1};
inline constexpr Field kBroadcastScalar = {3, 1};
inline constexpr Field kDmaIndexed = {11, 1};

inline constexpr int kMaxBlockDep = 7;
inline constexpr int kChainBuffers = 3;

}  // namespace markeb::isa::u85
