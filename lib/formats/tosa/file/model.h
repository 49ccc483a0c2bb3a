// A TOSA graph of the integer profile, as plain data.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/tensor_type.h"

namespace markeb::tosa {

// Numbered as in the file. A later code keeps its number.
enum class Code : uint32_t {
  kUnknown,
  kArgmax,
  kAvgPool2d,
  kConv2d,
  kConv3d,
  kDepthwiseConv2d,
  kFft2d,
  kMatmul,
  kMaxPool2d,
  kRfft2d,
  kTransposeConv2d,
  kClamp,
  kErf,
  kSigmoid,
  kTanh,
  kAdd,
  kArithmeticRightShift,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kIntdiv,
  kLogicalAnd,
  kLogicalLeftShift,
  kLogicalRightShift,
  kLogicalOr,
  kLogicalXor,
  kMaximum,
  kMinimum,
  kMul,
  kPow,
  kSub,
  kTable,
  kAbs,
  kBitwiseNot,
  kCeil,
  kClz,
  kCos,
  kExp,
  kFloor,
  kLog,
  kLogicalNot,
  kNegate,
  kReciprocal,
  kRsqrt,
  kSin,
  kSelect,
  kEqual,
  kGreater,
  kGreaterEqual,
  kReduceAll,
  kReduceAny,
  kReduceMax,
  kReduceMin,
  kReduceProduct,
  kReduceSum,
  kConcat,
  kPad,
  kReshape,
  kReverse,
  kSlice,
  kTile,
  kTranspose,
  kGather,
  kScatter,
  kResize,
  kCast,
  kRescale,
  kConst,
  kIdentity,
  kCustom,
  kCondIf,
  kWhileLoop,
  kVariable,
  kVariableWrite,
  kVariableRead,
  kConstShape,
};

std::string NameOf(Code code);  // "CONV2D"

// Numbered as in the file. The other numbers are floating point or belong to extensions that markeb does not take.
enum class Type : uint32_t { kBool = 1, kInt4, kInt8, kInt16, kInt32, kInt48, kShape = 10 };

std::string NameOf(Type type);  // "int8"
// How an element lies in memory: bool and int4 as int8, int48 and the entries of a shape as int64.
DataType StorageOf(Type type);

struct Tensor {
  std::string name;
  Type type = Type::kInt8;
  Shape shape;
  std::shared_ptr<const Bytes> data;  // Of a constant: dense, in the storage type.

  int64_t Elements() const;
  int64_t SizeBytes() const { return Elements() * SizeOf(StorageOf(type)); }
  std::vector<int64_t> Values() const;  // Of a constant.
};

// The attributes of all operators in one struct. Each operator sets those that it has.
struct Attributes {
  int64_t axis = 0;
  Shape kernel;
  Shape stride;
  Shape dilation;
  Shape pad;  // Before and after, for each axis of the window.
  Shape permutation;
  int64_t least = 0;  // CLAMP
  int64_t most = 0;
  bool round = false;           // ARITHMETIC_RIGHT_SHIFT
  bool bilinear = false;        // RESIZE
  bool input_unsigned = false;  // CAST and RESCALE

  // RESCALE
  bool scale32 = false;
  bool double_round = false;
  bool per_channel = false;
  bool output_unsigned = false;
};

struct Operator {
  Code code = Code::kUnknown;
  int source_index = 0;  // Its place in the file, which is what users see.
  std::vector<int> inputs;
  int output = 0;
  Attributes attributes;
};

// State. Each write makes another tensor, so that no tensor is written twice.
struct Variable {
  int first = 0;  // The tensor that holds it when an inference starts, and the one when it ends.
  int last = 0;
  std::shared_ptr<const Bytes> initial;
};

struct Model {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;  // In running order, without CONST, CONST_SHAPE and VARIABLE.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Variable> variables;
};

// "operator 12 (CONV2D 'block3/conv')", named after its output.
std::string Describe(const Model& model, const Operator& op);

}  // namespace markeb::tosa
