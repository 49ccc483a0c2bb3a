// What the kernels share: their operands, and conversions between tensors and numbers.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "formats/tflite/file/operands.h"
#include "formats/tflite/reference/fixed_point.h"
#include "formats/tflite/reference/kernels.h"

namespace markeb::reference {

using tflite::Builtin;

using tflite::Tensor;

// Every input has its data, and the shapes have been checked against each other.
struct Call : tflite::Operands {
  const KernelOptions& kernel_options;
  const Context& context;
  KernelResult& result;

  // These three are Wrap32 and Factor's two scalings, and note in `result` where the value does not survive them.
  int32_t Wrap(int64_t value) const {
    if (value != Wrap32(value)) result.overflowed = true;
    return Wrap32(value);
  }
  int32_t Scale(Factor factor, int64_t value) const {
    if (factor.multiplier == 0) return 0;
    if (factor.exponent > 0) Wrap(Wrap(value) * (int64_t{1} << std::min(factor.exponent, 32)));
    return factor.Scale(Wrap(value));
  }
  int32_t ScaleWide(Factor factor, int64_t value) const { return Wrap(factor.ScaleWide(value)); }
};

using Ints = std::vector<int32_t>;
using Output = StatusOr<Bytes>;

struct Limits {
  int64_t low = 0;
  int64_t high = 0;

  int32_t Clamp(int64_t value) const { return static_cast<int32_t>(std::min(std::max(value, low), high)); }
};

inline constexpr Limits kInt16Limits = {INT16_MIN, INT16_MAX};

// A quantised tensor's first scale and zero point, and the range of its type.
struct Affine {
  float scale = 1;
  int32_t zero = 0;
  Limits limits;

  // The nearest stored value. It may lie outside the type's range.
  int64_t Nearest(float real) const;
};

// Refuses the types of the operands.
Status NoKernel(const tflite::Operands& call);

bool IsQuantizedType(TensorType type);  // int8, uint8 or int16.
// Unsupported unless the tensor holds integers of at most 32 bits, with positive scales and zero points in range.
StatusOr<Affine> AffineOf(const Tensor& tensor);
Limits LimitsOf(TensorType integer_type);
StatusOr<Limits> ActivationLimits(tflite::Activation activation, const Affine& output);
StatusOr<std::pair<float, float>> FloatLimits(tflite::Activation activation);

Ints IntsOf(const Tensor& tensor);  // Of an integer type of at most 32 bits.
inline Shape WideIntsOf(const Tensor& tensor) { return tensor.Integers().value_or(Shape()); }
std::vector<float> FloatsOf(const Tensor& tensor);
Bytes BytesOf(const Ints& values, TensorType integer_type);
Bytes BytesOf(const std::vector<float>& values);

// SHAPE, RANK, RANGE, CAST, and arithmetic on int32, int64 or float32, of two operands or along axes. Sets `overflowed`
// if an int32 wraps.
Output ComputeUnquantised(const tflite::Operands& operands, bool& overflowed);
Output PlainArithmetic(const Call& call);

// The operators that only move elements; Unsupported for any other. It ignores scales.
StatusOr<std::vector<Bytes>> Move(const tflite::Operands& operands);
// For GATHER_ND and SCATTER_ND: which element of the first axes of `shape` each row of `indices` picks.
StatusOr<Shape> IndexedRows(const Shape& shape, const Tensor& indices);

// Applies `function` to each element of input 0. 8-bit input goes through a table, of the values that occur.
template <typename Function>
Bytes MapInts(const Call& call, Function function) {
  Ints values = IntsOf(call.in(0));
  if (BitsOf(call.in(0).type) == 8) {
    const auto low = static_cast<int32_t>(LimitsOf(call.in(0).type).low);
    std::vector<std::optional<int32_t>> table(256);
    for (int32_t& value : values) {
      std::optional<int32_t>& entry = table[value - low];
      if (!entry) entry = function(value);
      value = *entry;
    }
  } else {
    for (int32_t& value : values) value = function(value);
  }
  return BytesOf(values, call.out().type);
}

// Calls visit(i, j) for each output element in order, with the indices of the elements of inputs 0 and 1.
template <typename Visit>
void ForEachPair(const Call& call, Visit visit) {
  const Shape& shape = call.out().shape;
  tflite::ForEachOffset(shape, tflite::BroadcastStrides(call.shape(0), shape),
                        tflite::BroadcastStrides(call.shape(1), shape), visit);
}

// The positions of a sliding window along one axis.
struct WindowAxis {
  int64_t size = 1;  // Of what the window slides over.
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // In front.

  int64_t Position(int64_t output, int64_t tap) const { return output * stride + tap * dilation - padding; }
};

// The window along H (`axis` 1) or W (2), from the operator's options.
WindowAxis MakeWindowAxis(const tflite::Options& options, int axis, int64_t size, int64_t taps);

// The kernels. Each takes every operator of its family.
Output Convolution(const Call& call);
Output BatchMatmul(const Call& call);
Output Pool(const Call& call);
Output ResizeBilinear(const Call& call);
Output ResizeNearest(const Call& call);
Output Arithmetic(const Call& call);
Output Compare(const Call& call);
Output Logic(const Call& call);
Output Select(const Call& call);
Output EmbeddingLookup(const Call& call);
Output ScatterNd(const Call& call);
Output Concatenation(const Call& call);
Output Quantize(const Call& call);
Output Dequantize(const Call& call);
Output Function(const Call& call);
Output Softmax(const Call& call);
Output L2Normalization(const Call& call);
Output Reduce(const Call& call);
Output ArgExtreme(const Call& call);
Output Cumsum(const Call& call);
Output Lstm(const Call& call);
Output Svdf(const Call& call);

}  // namespace markeb::reference
