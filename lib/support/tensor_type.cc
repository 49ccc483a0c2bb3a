#include "support/tensor_type.h"

#include "absl/strings/str_join.h"
#include "support/format.h"

namespace markeb {
namespace {

struct TypeFacts {
  const char* name;
  int bits;
};

// A resource is a handle, which the run-times hold in an int32.
constexpr TypeFacts kTypeFacts[] = {
    {"float32", 32}, {"float16", 16},      {"int32", 32},      {"uint8", 8},      {"int64", 64},
    {"string", 0},   {"bool", 8},          {"int16", 16},      {"complex64", 64}, {"int8", 8},
    {"float64", 64}, {"complex128", 128},  {"uint64", 64},     {"resource", 32},  {"variant", 0},
    {"uint32", 32},  {"uint16", 16},       {"int4", 4},        {"bfloat16", 16},  {"int2", 2},
    {"uint4", 4},    {"float8_e4m3fn", 8}, {"float8_e5m2", 8},
};

// In the order of DataType.
constexpr TensorType kIntegerTensorTypes[] = {TensorType::kUint8, TensorType::kInt8,  TensorType::kUint16,
                                              TensorType::kInt16, TensorType::kInt32, TensorType::kInt64};

const TypeFacts* FactsOf(TensorType type) {
  const auto index = static_cast<uint8_t>(type);
  return index < std::size(kTypeFacts) ? &kTypeFacts[index] : nullptr;
}

}  // namespace

std::string NameOf(TensorType type) {
  return FactsOf(type) ? FactsOf(type)->name : safe::StrFormat("type %d", static_cast<int>(type));
}

int BitsOf(TensorType type) { return FactsOf(type) ? FactsOf(type)->bits : 0; }

std::optional<DataType> IntegerTypeOf(TensorType type) {
  if (type == TensorType::kBool) return DataType::kUint8;
  for (size_t i = 0; i < std::size(kIntegerTensorTypes); ++i) {
    if (kIntegerTensorTypes[i] == type) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

TensorType TensorTypeOf(DataType type) { return kIntegerTensorTypes[static_cast<int>(type)]; }

std::string ShapeText(const Shape& shape) { return "[" + absl::StrJoin(shape, ", ") + "]"; }

}  // namespace markeb
