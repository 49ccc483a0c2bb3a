// Folds arithmetic on numbers that are not quantised.
#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

Status NoPlainKernel() { return Unsupported("it is not plain arithmetic"); }

// Integers of every width are computed as int64_t.
template <typename T>
std::vector<T> PlainValues(const Tensor& tensor) {
  if constexpr (std::is_integral_v<T>) {
    return tensor.Integers().value_or(std::vector<int64_t>());
  } else {
    std::vector<float> values(tensor.data.size() / sizeof(float));
    for (size_t i = 0; i < values.size(); ++i) values[i] = Load<float>(&tensor.data[i * sizeof(float)]);
    return values;
  }
}

// C++ leaves a float that is out of range undefined; this saturates it.
int64_t TruncateToInteger(float value) {
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -9e18f, 9e18f));
}

template <typename T>
StatusOr<Bytes> PlainBytes(const std::vector<T>& values, TensorType type) {
  Bytes bytes;
  const std::optional<DataType> integer = IntegerTypeOf(type);
  if (type == TensorType::kFloat32) {
    for (T value : values) Append(bytes, static_cast<float>(value));
  } else if (type == TensorType::kBool) {
    for (T value : values) bytes.push_back(value != 0);
  } else if (integer) {
    bytes.resize(values.size() * SizeOf(*integer));
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t value =
          std::is_integral_v<T> ? static_cast<int64_t>(values[i]) : TruncateToInteger(static_cast<float>(values[i]));
      StoreElement(*integer, &bytes[i * SizeOf(*integer)], value);
    }
  } else {
    return NoPlainKernel();
  }
  return bytes;
}

bool Divides(Builtin code) { return code == kDiv || code == kFloorDiv || code == kFloorMod; }

int64_t Combine(Builtin code, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  if (Divides(code)) {
    const int64_t quotient = b == -1 ? static_cast<int64_t>(0 - x) : a / b;
    const int64_t remainder = b == -1 ? 0 : a % b;
    const bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (code == kFloorMod) return rounded_up ? remainder + b : remainder;
    return quotient - (code == kFloorDiv && rounded_up);
  }
  if (code == kMaximum || code == kMinimum) return code == kMaximum ? std::max(a, b) : std::min(a, b);
  if (code == kSquaredDifference) return static_cast<int64_t>((x - y) * (x - y));
  return static_cast<int64_t>(code == kAdd ? x + y : code == kSub ? x - y : x * y);
}

float Combine(Builtin code, float a, float b) {
  if (code == kPow) return static_cast<float>(std::pow(double{a}, double{b}));
  if (code == kFloorMod) {
    const float remainder = std::fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  }
  if (Divides(code)) return code == kDiv ? a / b : static_cast<float>(std::floor(static_cast<double>(a) / b));
  if (code == kMaximum || code == kMinimum) return (code == kMaximum ? a > b : a < b) ? a : b;
  if (code == kSquaredDifference) return (a - b) * (a - b);
  return code == kAdd ? a + b : code == kSub ? a - b : a * b;
}

template <typename T>
T Activate(Activation activation, T value) {
  if (activation == Activation::kNone) return value;
  if (activation == Activation::kRelu) return std::max<T>(value, 0);
  return activation == Activation::kRelu6 ? std::clamp<T>(value, 0, 6) : std::clamp<T>(value, -1, 1);
}

template <typename T>
StatusOr<Bytes> PlainBinary(const Operands& o) {
  if (o.in(1).type != o.out().type || o.options.activation > Activation::kRelu6) return NoPlainKernel();
  const std::vector<T> a = PlainValues<T>(o.in(0));
  const std::vector<T> b = PlainValues<T>(o.in(1));
  if (std::is_integral_v<T> && Divides(o.op.code) && std::count(b.begin(), b.end(), T{0}) > 0)
    return InvalidArgument("it divides by zero");
  const Shape& shape = o.out().shape;
  std::vector<T> results;
  ForEachOffset(
      shape, BroadcastStrides(o.shape(0), shape), BroadcastStrides(o.shape(1), shape),
      [&](int64_t i, int64_t j) { results.push_back(Activate(o.options.activation, Combine(o.op.code, a[i], b[j]))); });
  return PlainBytes(results, o.out().type);
}

template <typename T>
StatusOr<Bytes> PlainReduction(const Operands& o, Builtin step, T start) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> targets, ReductionStrides(o));
  const std::vector<T> values = PlainValues<T>(o.in(0));
  std::vector<T> results(o.out().ElementCount(), start);
  ForEachOffset(o.shape(0), StridesOf(o.shape(0)), targets,
                [&](int64_t from, int64_t to) { results[to] = Combine(step, results[to], values[from]); });
  if (o.op.code == kMean) {
    const int64_t count = std::max<int64_t>(std::ssize(values) / std::ssize(results), 1);
    for (T& result : results) result /= static_cast<T>(count);
  }
  return PlainBytes(results, o.out().type);
}

template <typename T>
StatusOr<Bytes> ComputePlainAs(const Operands& o) {
  switch (o.op.code) {
    case kAdd:
    case kSub:
    case kMul:
    case kDiv:
    case kFloorDiv:
    case kFloorMod:
    case kMaximum:
    case kMinimum:
    case kSquaredDifference:
      return PlainBinary<T>(o);
    case kPow:
      return std::is_integral_v<T> ? NoPlainKernel() : PlainBinary<T>(o);
    case kSum:
    case kMean:
      return PlainReduction<T>(o, kAdd, 0);
    case kReduceProd:
      return PlainReduction<T>(o, kMul, 1);
    case kReduceMax:
      return PlainReduction<T>(o, kMaximum, std::numeric_limits<T>::lowest());
    case kReduceMin:
      return PlainReduction<T>(o, kMinimum, std::numeric_limits<T>::max());
    default:
      return NoPlainKernel();
  }
}

// Of integers without scales, or of truth values.
StatusOr<Bytes> PlainTest(const Operands& o) {
  const std::vector<int64_t> a = PlainValues<int64_t>(o.in(0));
  const std::vector<int64_t> b = PlainValues<int64_t>(o.in(o.op.inputs.size() - 1));
  const Builtin code = o.op.code;
  const auto test = [&](int64_t x, int64_t y) {
    if (code == kLogicalAnd || code == kLogicalOr) return code == kLogicalAnd ? x != 0 && y != 0 : x != 0 || y != 0;
    if (code == kLogicalNot) return x == 0;
    if (x == y) return code == kEqual || code == kLessEqual || code == kGreaterEqual;
    return code == kNotEqual ||
           (x < y ? code == kLess || code == kLessEqual : code == kGreater || code == kGreaterEqual);
  };
  const Shape& shape = o.out().shape;
  Bytes results;
  ForEachOffset(shape, BroadcastStrides(o.shape(0), shape), BroadcastStrides(o.shape(o.op.inputs.size() - 1), shape),
                [&](int64_t i, int64_t j) { results.push_back(test(a[i], b[j])); });
  return results;
}

bool IsPlainTest(const Operands& o) {
  constexpr BuiltinSet kComparisons = {kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual};
  constexpr BuiltinSet kLogic = {kLogicalNot, kLogicalAnd, kLogicalOr};
  const TensorType type = o.in(0).type;
  if (o.out().type != TensorType::kBool || o.in(o.op.inputs.size() - 1).type != type) return false;
  if (type == TensorType::kBool) return kLogic.Has(o.op.code);
  return kComparisons.Has(o.op.code) && (type == TensorType::kInt32 || type == TensorType::kInt64);
}

StatusOr<Bytes> PlainRange(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape start, o.List(0, "start", 1));
  MARKEB_ASSIGN_OR_RETURN(const Shape delta, o.List(2, "delta", 1));
  if (start != o.in(0).Integers() || delta != o.in(2).Integers()) return NoPlainKernel();
  std::vector<int64_t> values(o.out().ElementCount());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = start[0] + i * delta[0];
  return PlainBytes(values, o.out().type);
}

}  // namespace

float CombineFloats(const Operator& op, float a, float b) {
  return Activate(op.options.activation, Combine(op.code, a, b));
}

StatusOr<Bytes> ComputePlain(const Operands& o) {
  const TensorType from = o.in(0).type;
  const TensorType to = o.out().type;
  if (o.op.code == kShape) return PlainBytes(o.shape(0), to);
  if (o.op.code == kRank) return PlainBytes(Shape{o.in(0).rank()}, to);
  if (o.op.code == kRange) return PlainRange(o);
  if (o.op.code == kCast && from == TensorType::kFloat32) return PlainBytes(PlainValues<float>(o.in(0)), to);
  if (o.op.code == kCast && IntegerTypeOf(from)) return PlainBytes(PlainValues<int64_t>(o.in(0)), to);
  if (IsPlainTest(o)) return PlainTest(o);
  if (from != to) return NoPlainKernel();
  if (from == TensorType::kFloat32) return ComputePlainAs<float>(o);
  if (from == TensorType::kInt32 || from == TensorType::kInt64) return ComputePlainAs<int64_t>(o);
  return NoPlainKernel();
}

}  // namespace markeb::tflite
