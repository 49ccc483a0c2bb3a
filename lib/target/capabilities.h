// What a family of NPUs can do. The passes, the packer and the scheduler ask for these facts, never for the family.
// A behaviour that no known stream shows counts as missing.
#pragma once

#include <cstdint>

namespace markeb::target {

// Each output channel of a convolution has a record with its bias, multiplier and shift.
inline constexpr int64_t kScaleRecordBytes = 10;

struct ScaleRecordBits {
  int bias = 0;
  int multiplier = 0;
};

struct Capabilities {
  // ---- Limits
  int64_t input_lanes = 0;          // The channels that a convolution or a pool reads at once.
  int64_t max_conv_padding = 0;     // Before the input. There is room for one more after it.
  int64_t max_average_padding = 0;  // Likewise.
  int zero_point_bits = 0;          // Wider data is read without a zero point, and written with one of this size.
  int scalar_bits = 0;              // Of an operand that is held in a register.
  int sram_ports = 0;               // At least.
  ScaleRecordBits narrow_record;    // Beside 32-bit accumulators.
  ScaleRecordBits wide_record;      // Beside the wider ones, for 16-bit data.

  // ---- Windows
  bool upscaling = false;            // A window can read its input at twice the size.
  bool min_pool = false;             // Every NPU has the maximum.
  bool sum_pool = false;             // One that pads and changes the type. An average can do any other sum.
  bool arg_max_pool = false;         // The position of a row's maximum.
  bool int32_pools = false;          // Minima, maxima and copies of int32 data.
  bool average_zero_points = false;  // A padded average takes zero points.
  bool byte_depth_sums = false;      // A sum over depth reads 8-bit data.
  bool int32_brick_sums = false;     // A sum over depth reads int32 data in bricks.
  bool matmul = false;               // A convolution's weights can be a feature map.
  bool resize = false;               // Nearest and bilinear, as an operation of its own.

  // ---- Elementwise operations
  bool division = false;
  bool comparisons = false;
  bool bitwise_logic = false;            // AND, OR, XOR, NOT and the logical right shift.
  bool general_selections = false;       // MIN, MAX and ABS read int32, change the type and scale.
  bool general_shifts = false;           // Shifts read narrow data, and they and CLZ have a whole output stage.
  bool signed_shifts = false;            // A negative value can be shifted right by a computed amount.
  bool separate_operand_scales = false;  // Else ADD and SUB have two 16-bit factors, or a scale for one operand.
  bool two_way_broadcast = false;        // Both operands can be broadcast.
  bool padded_depth = false;             // A few channels take as long as a whole micro-block of them.

  // ---- The output stage
  bool directed_rounding = false;     // Down, and with ties away from zero. Every NPU rounds to nearest.
  bool wrapping = false;              // A result can keep its low bits instead of saturating.
  bool int32_multiplier = false;      // An elementwise operation multiplies where it reads or writes int32.
  bool int32_clamp = false;           // The 16-bit clamp, and the zero point, apply to an int32 result.
  bool int64_data = false;            // Accumulators can be stored, and loaded to be scaled.
  bool general_int16_tables = false;  // An interpolating table can follow a clamp, and give int32.
  bool curves_of_any_input = false;   // Tanh and sigmoid do not need 16-bit input.
  bool permuted_stores = false;       // A result can be stored transposed, or with its channels reversed.
  bool chains = false;                // A result can go to elementwise operations without touching memory.

  // ---- DMA
  bool indexed_dma = false;  // It gathers and scatters rows.
};

}  // namespace markeb::target
