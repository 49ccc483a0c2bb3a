#include "formats/tosa/file/model.h"

#include "absl/strings/str_join.h"
#include "support/format.h"
#include "support/math.h"

namespace markeb::tosa {

std::string NameOf(Code code) {
  // clang-format off
  static constexpr const char* kNames[] = {
      "UNKNOWN", "ARGMAX", "AVG_POOL2D", "CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "FFT2D", "MATMUL", "MAX_POOL2D",
      "RFFT2D", "TRANSPOSE_CONV2D", "CLAMP", "ERF", "SIGMOID", "TANH", "ADD", "ARITHMETIC_RIGHT_SHIFT",
      "BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "INTDIV", "LOGICAL_AND", "LOGICAL_LEFT_SHIFT",
      "LOGICAL_RIGHT_SHIFT", "LOGICAL_OR", "LOGICAL_XOR", "MAXIMUM", "MINIMUM", "MUL", "POW", "SUB", "TABLE", "ABS",
      "BITWISE_NOT", "CEIL", "CLZ", "COS", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "NEGATE", "RECIPROCAL", "RSQRT",
      "SIN", "SELECT", "EQUAL", "GREATER", "GREATER_EQUAL", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN",
      "REDUCE_PRODUCT", "REDUCE_SUM", "CONCAT", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE", "GATHER",
      "SCATTER", "RESIZE", "CAST", "RESCALE", "CONST", "IDENTITY", "CUSTOM", "COND_IF", "WHILE_LOOP", "VARIABLE",
      "VARIABLE_WRITE", "VARIABLE_READ", "CONST_SHAPE"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(Code::kConstShape) + 1);
  const auto number = static_cast<uint32_t>(code);
  return number < std::size(kNames) ? kNames[number] : safe::StrFormat("OPERATOR_%d", number);
}

std::string NameOf(Type type) {
  static constexpr const char* kNames[] = {"unknown", "bool",    "int4",    "int8",     "int16", "int32",
                                           "int48",   "float32", "float16", "bfloat16", "shape"};
  const auto number = static_cast<uint32_t>(type);
  return number < std::size(kNames) ? kNames[number] : safe::StrFormat("type %d", number);
}

DataType StorageOf(Type type) {
  if (type <= Type::kInt8) return DataType::kInt8;
  if (type == Type::kInt16) return DataType::kInt16;
  return type == Type::kInt32 ? DataType::kInt32 : DataType::kInt64;
}

int64_t Tensor::Elements() const { return Product(shape); }

std::vector<int64_t> Tensor::Values() const {
  const DataType storage = StorageOf(type);
  std::vector<int64_t> values(data->size() / SizeOf(storage));
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadElement(storage, data->data() + i * SizeOf(storage));
  return values;
}

std::string Describe(const Model& model, const Operator& op) {
  return safe::StrFormat("operator %d (%s '%s')", op.source_index, NameOf(op.code), model.tensors[op.output].name);
}

}  // namespace markeb::tosa
