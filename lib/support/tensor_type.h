// The element types, shapes and quantisation that a model file can give a tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/data_type.h"

namespace markeb {

// Numbered as in a TFLite file, which has the most. A later type keeps its number.
enum class TensorType : int8_t {
  kFloat32,
  kFloat16,
  kInt32,
  kUint8,
  kInt64,
  kString,
  kBool,
  kInt16,
  kComplex64,
  kInt8,
  kFloat64,
  kComplex128,
  kUint64,
  kResource,
  kVariant,
  kUint32,
  kUint16,
  kInt4,
  kBfloat16,
  kInt2,
  kUint4,
  kFloat8E4M3,
  kFloat8E5M2,
};

std::string NameOf(TensorType type);  // "int8"
int BitsOf(TensorType type);          // Of one element. 0 for strings, variants and unknown types.
// The integer type with the same bytes, if there is one. A bool is a uint8.
std::optional<DataType> IntegerTypeOf(TensorType type);
TensorType TensorTypeOf(DataType type);

using Shape = std::vector<int64_t>;         // Empty for a scalar.
std::string ShapeText(const Shape& shape);  // "[1, 8, 8, 3]"

// The scales are as the file has them, so one may be zero, negative or NaN.
struct Quantization {
  std::vector<float> scales;         // None, one, or one for each index along `axis`.
  std::vector<int64_t> zero_points;  // As many as scales.
  int axis = 0;                      // Valid when there are several scales.
  bool has_details = false;          // Custom or blockwise, which the fields above do not describe.

  float scale() const { return scales.empty() ? 0.0f : scales[0]; }
  int64_t zero_point() const { return zero_points.empty() ? 0 : zero_points[0]; }
  bool operator==(const Quantization&) const = default;
};

}  // namespace markeb
