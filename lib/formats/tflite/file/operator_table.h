// What is data about each built-in operator, in one row. docs/adding-an-operator.md goes through one.
#pragma once

#include <span>

#include "formats/tflite/file/enum_set.h"
#include "formats/tflite/file/operands.h"

namespace markeb::tflite {

using TypeSet = EnumSet<TensorType, 32>;
using BuiltinSet = EnumSet<Builtin, static_cast<uint32_t>(kLastKnownBuiltin) + 1>;

inline constexpr int kAnyCount = INT32_MAX;

// An operator's inputs are its data, and others such as weights, axes and sizes.
struct Slots {
  int required = 0;  // With `most` at kAnyCount, none may be left out.
  int most = 0;
  int first_data = 0;
  int data_count = 1;
  bool many_outputs = false;
};

// Called only when the slots are filled as the row says. Gives the outputs' shapes, or Unsupported when it needs a
// value that is not constant.
using ShapeRule = StatusOr<std::vector<Shape>> (*)(const Operands&);

struct OptionsTable {
  uint8_t type = 0;  // Its number in the schema's FirstOptions.
  Options (*read)(const void* table) = nullptr;
  bool required = false;  // There is no usable default.
};

enum class Scales : uint8_t {
  kIgnored,    // The kernel works on the stored integers.
  kRequired,   // 8- and 16-bit data is quantised.
  kSymmetric,  // And 16-bit data has no zero point.
};

// What is checked before the importer is called.
struct ImporterLimits {
  TypeSet data;  // All data inputs have the same type. Empty if there is no importer.
  Scales scales = Scales::kIgnored;
  TypeSet results;  // Empty if they have the type of the data.
};

// The usual limits of TFLite Micro's kernel. The rare ones are in micro/kernels.cc.
struct MicroLimits {
  TypeSet data;      // Empty if it has no kernel.
  int max_rank = 0;  // Of the data and the result. 0 for no limit.
};

// TFLite Micro knows the size of no other type.
inline constexpr TypeSet kMicroTypes = [] {
  using enum TensorType;
  return TypeSet{kFloat32,  kFloat16,   kBfloat16,   kFloat64,    kInt4,      kInt8,   kUint8,
                 kInt16,    kUint16,    kInt32,      kUint32,     kInt64,     kUint64, kBool,
                 kResource, kComplex64, kComplex128, kFloat8E4M3, kFloat8E5M2};
}();

struct OperatorRow {
  Builtin code = Builtin::kCustom;
  Slots slots;
  ShapeRule shape_rule = nullptr;  // Without one, the file's shapes are trusted.
  OptionsTable options;
  ImporterLimits importer;
  MicroLimits micro;
  bool has_side_effects = false;
};

std::span<const OperatorRow> OperatorRows();

// A blank row for an operator that has none.
const OperatorRow& RowOf(Builtin code);

// Whether every element of its results is an element of its data, which its other inputs only pick and arrange.
bool OnlyMoves(const Operator& op);
// Whether its result is the bytes of its first input, in another shape.
bool OnlyRenames(const Operator& op);
// Those of its inputs that are data.
std::span<int> DataOf(Operator& op);
std::span<const int> DataOf(const Operator& op);

}  // namespace markeb::tflite
