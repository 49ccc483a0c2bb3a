// Arithmetic on numbers that are not quantised. Integers are computed in 64 bits, and wrap when they are stored.
#include <cmath>
#include <limits>

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/indexing.h"

namespace markeb::reference {
namespace {

using tflite::Operands;
using enum Builtin;

template <typename T>
Output Stored(const Operands& o, const std::vector<T>& values) {
  const TensorType type = o.out().type;
  if (type == TensorType::kFloat32) return BytesOf(std::vector<float>(values.begin(), values.end()));
  if (!IntegerTypeOf(type)) return NoKernel(o);
  Bytes bytes;
  for (const T value : values) {
    int64_t whole = value != 0;
    if constexpr (std::is_integral_v<T>) {
      if (type != TensorType::kBool) whole = value;
    } else if (type != TensorType::kBool) {
      // C++ does not define the conversion of a float that is out of range.
      whole = std::isnan(value) ? 0 : static_cast<int64_t>(std::fmax(-9e18f, std::fmin(value, 9e18f)));
    }
    for (int bit = 0; bit < BitsOf(type); bit += 8) bytes.push_back(static_cast<uint8_t>(whole >> bit));
  }
  return bytes;
}

template <typename T>
using Operation = T (*)(T, T);

int64_t Plus(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b)); }
int64_t Times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
int64_t Minus(int64_t a, int64_t b) { return Plus(a, Times(b, -1)); }
int64_t Over(int64_t a, int64_t b) { return b == -1 ? Times(a, -1) : a / b; }
int64_t FloorOver(int64_t a, int64_t b) {
  return Over(a, b) - ((a < 0) != (b < 0) && Times(Over(a, b), b) != a ? 1 : 0);
}

// Null if there is none. A reduction gives its step.
// clang-format off
Operation<int64_t> FindOperation(Builtin code, int64_t /*type*/) {
  switch (code) {
    case kAdd: case kSum: case kMean: return Plus;
    case kSub: return Minus;
    case kMul: case kReduceProd: return Times;
    case kDiv: return Over;
    case kFloorDiv: return FloorOver;
    case kFloorMod: return [](int64_t a, int64_t b) { return Minus(a, Times(FloorOver(a, b), b)); };
    case kMaximum: case kReduceMax: return [](int64_t a, int64_t b) { return a > b ? a : b; };
    case kMinimum: case kReduceMin: return [](int64_t a, int64_t b) { return a < b ? a : b; };
    case kSquaredDifference: return [](int64_t a, int64_t b) { return Times(Minus(a, b), Minus(a, b)); };
    default: return nullptr;
  }
}

Operation<float> FindOperation(Builtin code, float /*type*/) {
  switch (code) {
    case kAdd: case kSum: case kMean: return [](float a, float b) { return a + b; };
    case kSub: return [](float a, float b) { return a - b; };
    case kMul: case kReduceProd: return [](float a, float b) { return a * b; };
    case kDiv: return [](float a, float b) { return a / b; };
    case kFloorDiv: return [](float a, float b) { return static_cast<float>(std::floor(double{a} / double{b})); };
    case kFloorMod:
      return [](float a, float b) {
        const float rest = std::fmod(a, b);
        return (rest < 0 && b > 0) || (rest > 0 && b < 0) ? rest + b : rest;
      };
    case kMaximum: case kReduceMax: return [](float a, float b) { return a > b ? a : b; };
    case kMinimum: case kReduceMin: return [](float a, float b) { return a < b ? a : b; };
    case kSquaredDifference: return [](float a, float b) { return (a - b) * (a - b); };
    case kPow: return [](float a, float b) { return static_cast<float>(std::pow(double{a}, double{b})); };
    default: return nullptr;
  }
}
// clang-format on

template <typename T>
std::vector<T> NumbersOf(const Tensor& tensor) {
  if constexpr (std::is_integral_v<T>) {
    return WideIntsOf(tensor);
  } else {
    return FloatsOf(tensor);
  }
}

template <typename T>
std::vector<T> AlongAxes(const Operands& o, Operation<T> step) {
  const Builtin code = o.op.code;
  Shape kept = o.shape(0);
  for (const int64_t axis : kept.empty() ? Shape() : WideIntsOf(o.in(1))) kept[FromFront(axis, kept.size())] = 1;
  T start = code == kReduceProd ? 1 : 0;
  if (code == kReduceMax) start = std::numeric_limits<T>::lowest();
  if (code == kReduceMin) start = std::numeric_limits<T>::max();
  // An int32 must survive its storing, if there is nothing to reduce.
  if (o.out().type == TensorType::kInt32)
    start = std::clamp(start, static_cast<T>(INT32_MIN), static_cast<T>(INT32_MAX));
  const std::vector<T> values = NumbersOf<T>(o.in(0));
  std::vector<T> results(CountOf(kept), start);
  const T* next = values.data();
  ForEachElement(o.shape(0), [&](Coordinates at) {
    T& result = results[PlaceOf(at, kept)];
    result = step(result, *next++);
  });
  if (code != kMean || values.empty()) return results;
  const size_t terms = values.size() / results.size();
  for (T& result : results) result /= static_cast<T>(terms);
  return results;
}

template <typename T>
StatusOr<std::vector<T>> InPairs(const Operands& o, Operation<T> operation) {
  if (o.in(1).type != o.out().type || o.options.activation > tflite::Activation::kRelu6) return NoKernel(o);
  const std::vector<T> a = NumbersOf<T>(o.in(0));
  const std::vector<T> b = NumbersOf<T>(o.in(1));
  const bool divides = o.op.code == kDiv || o.op.code == kFloorDiv || o.op.code == kFloorMod;
  if (std::is_integral_v<T> && divides && std::ranges::find(b, T{0}) != b.end())
    return InvalidArgument("it divides by zero");
  std::vector<T> results;
  results.reserve(o.out().ElementCount());
  ForEachElement(o.out().shape, [&](Coordinates at) {
    results.push_back(operation(a[PlaceOf(at, o.shape(0))], b[PlaceOf(at, o.shape(1))]));
  });
  return results;
}

template <typename T>
Output Calculate(const Operands& o, bool& overflowed) {
  const Builtin code = o.op.code;
  const Operation<T> operation = FindOperation(code, T{});
  if (operation == nullptr) return NoKernel(o);
  const bool reduces = code == kSum || code == kMean || code == kReduceProd || code == kReduceMax || code == kReduceMin;
  MARKEB_ASSIGN_OR_RETURN(std::vector<T> results, reduces ? AlongAxes(o, operation) : InPairs(o, operation));
  const tflite::Activation activation = reduces ? tflite::Activation::kNone : o.options.activation;
  const T low = activation == tflite::Activation::kReluN1To1 ? -1 : 0;
  const T high = activation == tflite::Activation::kReluN1To1 ? 1 : 6;
  for (T& result : results) {
    if constexpr (std::is_integral_v<T>) overflowed |= o.out().type == TensorType::kInt32 && result != Wrap32(result);
    if (activation == tflite::Activation::kNone) continue;
    if (result < low) result = low;
    if (result > high && activation != tflite::Activation::kRelu) result = high;
  }
  return Stored(o, results);
}

Output Sequence(const Operands& o) {
  const Shape start = WideIntsOf(o.in(0));
  const Shape delta = WideIntsOf(o.in(2));
  // The shape rule counts in 32 bits.
  if (start.empty() || delta.empty() || start[0] != Wrap32(start[0]) || delta[0] != Wrap32(delta[0]))
    return NoKernel(o);
  Shape values;
  for (int64_t value = start[0]; std::ssize(values) < o.out().ElementCount(); value += delta[0])
    values.push_back(value);
  return Stored(o, values);
}

}  // namespace

Output ComputeUnquantised(const Operands& o, bool& overflowed) {
  const TensorType type = o.in(0).type;
  const bool is_real = type == TensorType::kFloat32;
  if (o.op.code == kShape) return Stored(o, o.shape(0));
  if (o.op.code == kRank) return Stored(o, Shape{std::ssize(o.shape(0))});
  if (o.op.code == kRange) return Sequence(o);
  if (o.op.code == kCast && is_real) return Stored(o, FloatsOf(o.in(0)));
  if (o.op.code == kCast && IntegerTypeOf(type)) return Stored(o, WideIntsOf(o.in(0)));
  if (type != o.out().type || !(is_real || type == TensorType::kInt32 || type == TensorType::kInt64))
    return NoKernel(o);
  return is_real ? Calculate<float>(o, overflowed) : Calculate<int64_t>(o, overflowed);
}

}  // namespace markeb::reference
