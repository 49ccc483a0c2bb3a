// The commands and fields of the U55 and U65 alone.
#pragma once

#include "isa/registers.h"

namespace markeb::isa::u55 {

// The parameters of OP_POOL and OP_ELEMENTWISE.
enum class PoolMode : uint8_t { kMax, kAverage, kReduceSum };
enum class ElementwiseMode : uint8_t { kMul, kAdd, kSub, kMin, kMax, kLeakyRelu, kAbs, kClz, kShr, kShl };

inline constexpr Code kIfmIbEnd = 0x10D;
inline constexpr Code kParallelMode = 0x123;  // U65 only: cores minus one.
inline constexpr Code kAbStart = 0x12D;
inline constexpr Code kIfm2Scalar = 0x181;
inline constexpr Code kIfm2IbStart = 0x18D;
inline constexpr Code kOpaScale = 0x4025;
inline constexpr Code kOpbScale = 0x4026;
inline constexpr Code kDmaSkip0 = 0x4033;  // U65 only.
inline constexpr Code kDmaSkip1 = 0x4034;

// For each core.
inline constexpr std::array<SpanRegisters, 2> kWeights = {{{0x4020, 0x4021}, {0x4090, 0x4091}}};
inline constexpr std::array<SpanRegisters, 2> kScales = {{{0x4022, 0x4023}, {0x4092, 0x4093}}};

// Which operand of ADD or SUB takes the 32-bit OPA_SCALE. With neither, each has a 16-bit factor.
enum class OperandScaling : uint8_t { kBoth16, kFirst32, kSecond32 };
enum class RoundingMode : uint8_t { kDouble, kTruncate, kNatural };

inline constexpr Field kIfmPrecisionOperandScaling = {8, 2};
inline constexpr Field kPrecisionRounding = {14, 2};  // Of the OFM's scaling; for the IFM, of the operand's.

enum class AccFormat : uint8_t { kInt32, kInt40, kFloat16 };

// ACTIVATION. Table n is function kFirstTable + n, and starts kTableSlotBytes * n into the table memory.
enum class ActivationFunction : uint8_t { kNone = 0, kTanh = 3, kSigmoid = 4, kFirstTable = 16 };
enum class IndexRange : uint8_t { kOfmType = 0, kUint8 = 2, kInt8 = 3, kInt16 = 5 };
inline constexpr Field kActivationFunction = {0, 5};
inline constexpr Field kActivationIndexRange = {12, 3};
inline constexpr int64_t kTableSlotBytes = 256;

// IFM2_BROADCAST.
inline constexpr Field kBroadcastSwap = {6, 1};
inline constexpr Field kBroadcastScalar = {7, 1};

inline constexpr int kMaxBlockDep = 3;
inline constexpr int64_t kBankBytes = 1024;

// Where the table memory starts in SHRAM: its last two banks.
constexpr int64_t TableAddress(int shram_banks) { return (shram_banks - 2) * kBankBytes; }

}  // namespace markeb::isa::u55
