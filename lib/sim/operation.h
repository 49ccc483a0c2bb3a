// What one command of a stream does, with the registers that it reads turned into plain values. The U55's and the
// U85's operations share these structs; the decoder maps each one's arithmetic onto them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "isa/command.h"
#include "isa/u55/registers.h"
#include "support/arithmetic.h"
#include "support/geometry.h"
#include "target/blocking.h"
#include "target/npu.h"

namespace markeb::sim {

// The NPU's table memory, treated as one more region.
inline constexpr int kTableRegion = target::kRegionCount;

struct Span {
  int region = 0;
  int64_t offset = 0;
  int64_t size_bytes = 0;

  bool operator==(const Span&) const = default;
};

enum class Storage : uint8_t {
  kAbsent,  // Not read, or not written.
  kMemory,
  kScalar,
  kChained,  // U85: `region` is the number of a chaining buffer.
};

// A rectangle of a feature map with a base of its own.
struct Tile {
  Range rows;
  Range columns;
  int64_t base = 0;

  bool operator==(const Tile&) const = default;
};

struct FeatureMap {
  Storage storage = Storage::kAbsent;
  DataType type = DataType::kInt8;
  Layout layout = Layout::kNhwc;
  Hwc shape;  // Of the part that is really read or written, as stored; 1 along a broadcast axis.
  int32_t zero_point = 0;
  int32_t scalar = 0;
  int region = 0;
  int tile_count = 0;
  std::array<Tile, 4> tiles = {};  // Those in use, which together cover `shape`.
  int64_t stride_y = 0;
  int64_t stride_x = 0;  // Of bricks, 16 elements whatever the register says.
  int64_t stride_c = 0;  // From brick to brick; 0 for NHWC.

  bool in_memory() const { return storage == Storage::kMemory; }
};

// In the order of the U85's field.
enum class RoundMode : uint8_t { kDouble, kNatural, kDoubleUp, kSymmetric, kTowardsZero, kFloor };

struct Scaling {
  uint32_t multiplier = 1;
  int32_t shift = 0;
  RoundMode rounding = RoundMode::kNatural;
  int32_t hidden_shift = 0;  // Double rounding acts as if the value had been shifted left by this much.

  bool IsUnit() const { return multiplier == 1 && shift == 0; }
};

// Hardware modes that the compiler has no Function for. Each goes with the function that is nearest in cost.
enum class Variant : uint8_t {
  kPlain,
  kLeakyRelu,  // kAbs: scales by `ifm_scaling` from zero up, and by `ifm2_scaling` below it.
  kNoInput,    // kSumPool: leaves the accumulators as they are.
  kAlongY,     // kArgMaxPool
  kReplicate,  // kResizeNearest: takes the sample at or before the position.
};

enum class AccumulatorInput : uint8_t { kReset, kKeep, kIfm2 };

struct Activation {
  bool clamps = true;
  int32_t min = 0;
  int32_t max = 0;
  Lookup lookup = Lookup::kNone;          // The U85's int8 to int16 table is a kInt8ToInt32 with 2-byte entries.
  Span table;                             // In kTableRegion. Empty for the U55's built-in tanh and sigmoid.
  DataType index_type = DataType::kInt8;  // Of the value that is clamped.
  DataType entry_type = DataType::kInt8;  // Of the table's result.
};

// U55 and U65: how the banks are divided, and the settings that only the rules look at.
struct U55Settings {
  int input_end = 0;
  int ifm2_start = 0;
  int accumulator_start = 0;
  int cores = 1;
  isa::u55::OperandScaling operand_scaling = isa::u55::OperandScaling::kBoth16;
  Scaling ignored_scale;  // What OFM_SCALE holds where the hardware is thought not to apply it, or only its shift.
};

struct Kernel {
  Function function = Function::kSumPool;  // On the U55, an AVERAGE without padding is kSumPool.
  Variant variant = Variant::kPlain;
  Window window;
  ResizeAxis resize_y;
  ResizeAxis resize_x;
  Hwc shape;  // Of the result, before `order`.
  FeatureMap ifm;
  FeatureMap ifm2;  // A second operand, kMatMul's weights, or the accumulators' first values.
  FeatureMap ofm;
  StoreOrder order = StoreOrder::kHwc;
  bool swap_operands = false;  // IFM2 is the function's first operand.

  // As the hardware applies them: a multiplier that it ignores reads as 1.
  Scaling ifm_scaling;
  Scaling ifm2_scaling;
  Scaling ofm_scaling;  // With `scales`, only its rounding counts.
  Activation activation;

  bool wide_accumulator = false;
  AccumulatorInput accumulator_input = AccumulatorInput::kReset;
  target::Blocking blocking;
  int block_dependency = 0;
  U55Settings u55;

  target::WeightFormat weight_format;
  bool per_channel = false;
  std::array<Span, 4> weights = {};  // For each stream; empty if unused.
  std::array<Span, 2> scales = {};   // For each core; empty unless `per_channel`.
};

// One side of a transfer: run i of plane j starts at offset + j * plane_stride + i * run_stride.
struct DmaSide {
  int region = 0;
  int64_t offset = 0;
  int64_t run_stride = 0;
  int64_t plane_stride = 0;
  bool indexed = false;  // U85: the next index takes the place of i.
};

struct Dma {
  DmaSide source;
  DmaSide destination;
  int64_t run_bytes = 0;
  int64_t runs = 1;
  int64_t planes = 1;
  DmaSide indices;  // Of int32, if either side is indexed.
  int64_t max_index = 0;

  bool indexed() const { return source.indexed || destination.indexed; }
};

// Holds the command reader until at most `unfinished` DMAs, or kernel operations, are unfinished.
struct Wait {
  bool for_dma = false;
  int unfinished = 0;
};

struct Branch {
  bool conditional = false;
  int64_t target = 0;
};

struct Stop {};

struct Operation {
  int64_t offset = 0;  // Of the command in the stream. Its registers were written since the operation before.
  std::variant<Stop, Kernel, Dma, Wait, Branch> action;
  // The first register that it needs and that the stream has not written. Such registers read as 0.
  std::optional<isa::Code> unwritten;
  // A setting that the hardware accepts, but with no known effect and no place in the structs above.
  const char* unknown_setting = nullptr;
};

}  // namespace markeb::sim
