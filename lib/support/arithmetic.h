// What one operation computes. The graph, the kernels and the NPU operations all carry these same values, so an
// attribute cannot be lost between them.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/data_type.h"

namespace markeb {

// The real number multiplier / 2^shift. Double rounding is tied to bit 31, so never reduce the fraction.
struct Scale {
  uint32_t multiplier = 1;
  int32_t shift = 0;

  auto operator<=>(const Scale&) const = default;
};

enum class Rounding : uint8_t {
  kDouble,     // TFLite's two steps: at bit 31 with ties up, then the rest with ties away from zero.
  kNatural,    // To nearest, ties up.
  kSymmetric,  // To nearest, ties away from zero.
  kFloor,
};

enum class Function : uint8_t {
  // Weighted sums, with a bias and a scale for each output channel.
  kConvolution,
  kDepthwise,
  // out[y][x][o] = sum over i of lhs[y][x][i] * rhs[0][o][i].
  kMatMul,
  // Windows without weights. Padding adds 0 to a sum and takes no part in the others.
  kMaxPool,
  kMinPool,
  kSumPool,      // With a 1x1 window this is the copy, requantisation and lone activation.
  kAveragePool,  // Divides by the count of real elements, ties away from zero.
  kArgMaxPool,   // Position of the first maximum in a window that is one row high.
  kDepthSum,     // Sum over all channels; the output has depth 1.
  // As TOSA's RESIZE: the bilinear result is too large by the product of the two numerators.
  kResizeBilinear,
  kResizeNearest,
  // Elementwise, binary. Comparisons give -1 or 0.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kShiftLeft,
  kShiftRight,  // Rounds as the output stage says.
  kLogicalShiftRight,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
  kAnd,
  kAndNot,
  kOr,
  kXor,
  // Elementwise, unary.
  kAbs,
  kCountLeadingZeros,
  kNot,
};

constexpr bool HasWeights(Function f) { return f == Function::kConvolution || f == Function::kDepthwise; }
constexpr bool IsPool(Function f) { return f >= Function::kMaxPool && f <= Function::kDepthSum; }
constexpr bool IsResize(Function f) { return f == Function::kResizeBilinear || f == Function::kResizeNearest; }
constexpr bool IsElementwise(Function f) { return f >= Function::kAdd; }
constexpr bool IsBinary(Function f) { return f >= Function::kAdd && f < Function::kAbs; }
// Whether each output channel reads every input channel.
constexpr bool MixesChannels(Function f) {
  return f == Function::kConvolution || f == Function::kMatMul || f == Function::kDepthSum;
}

// How an operand's elements are read: Rescale((x - zero_point) << left_shift, scale, Rounding::kDouble).
// Only ADD, SUB and the comparisons of 8- and 16-bit data have a shift or a scale.
struct InputStage {
  int32_t zero_point = 0;
  int32_t left_shift = 0;
  Scale scale;

  auto operator<=>(const InputStage&) const = default;
};

enum class Lookup : uint8_t {
  kNone,
  kUint8,         // 256 entries of uint8, indexed by q.
  kInt8,          // 256 entries of int8, indexed by q + 128.
  kInt8ToInt32,   // 256 entries of int32, indexed by q + 128.
  kInt16,         // 513 samples, interpolated in 7 bits and rounded to int16.
  kInt16ToInt32,  // The same without the rounding shift: TOSA's int16 TABLE.
  kTanh,          // TFLite's int16 curves, with no entries. They take the scaled value in units of 1/12288, before
  kSigmoid,       // any clamp, and need a zero point of 0. The clamp applies to their result.
};

// From an accumulator to a stored element: scale, add the zero point, clamp, look up.
struct OutputStage {
  Scale scale;  // Unused by functions with weights, which have one for each channel.
  Rounding rounding = Rounding::kNatural;
  int32_t zero_point = 0;
  // The clamp also stops at the range of the table's index or, without a table, of the output type.
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  bool wrap = false;  // No clamp at all: the output keeps the low bits.
  Lookup lookup = Lookup::kNone;
  std::vector<int32_t> table;

  auto operator<=>(const OutputStage&) const = default;
};

// The type whose range bounds the clamp of `stage` when its result is stored as `output`.
constexpr DataType ClampType(Lookup lookup, DataType output) {
  if (lookup == Lookup::kInt8ToInt32) return DataType::kInt8;
  return lookup == Lookup::kInt16ToInt32 ? DataType::kInt16 : output;
}

// The constants of a convolution.
struct Filter {
  int64_t output_depth = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t input_depth = 0;      // 1 for a depthwise convolution.
  std::vector<int16_t> values;  // [output][y][x][input], less their zero point.
  std::vector<int64_t> biases;  // For each output channel, as are the scales.
  std::vector<Scale> scales;
};

// TFLite's normalisation of a positive real: a multiplier in [2^30, 2^31). The shift is not limited to any hardware's
// range. Zero, and anything below 2^-32, gives a multiplier of 0.
Scale ScaleOf(double real);
// The 15-bit form that TFLite's kernels use with 64-bit accumulators.
Scale ReducedScale(Scale scale);

// value * scale, exactly, then rounded; saturated to 64 bits. The shift is 0 to 95.
int64_t Rescale(int64_t value, Scale scale, Rounding rounding);

}  // namespace markeb
