// Operators that combine elements of several tensors.
#include <bit>

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/fixed_point.h"

namespace markeb::reference {
namespace {

template <typename Combine>
Bytes CombineInts(const Call& call, Combine combine) {
  const Ints a = IntsOf(call.in(0));
  const Ints b = IntsOf(call.in(1));
  Ints results(call.out().ElementCount());
  int32_t* result = results.data();
  ForEachPair(call, [&](int64_t i, int64_t j) { *result++ = combine(a[i], b[j]); });
  return BytesOf(results, call.out().type);
}

struct BinaryScales {
  Affine a;
  Affine b;
  Affine out;
  Limits limits;

  // `combine` takes the inputs less their zero points, and returns steps of the output.
  template <typename Combine>
  Bytes Apply(const Call& call, Combine combine) const {
    return CombineInts(
        call, [&](int32_t x, int32_t y) { return limits.Clamp(int64_t{combine(x - a.zero, y - b.zero)} + out.zero); });
  }
};

// Both inputs gain `headroom` bits and are brought to twice the larger of their scales.
Output AlignedSum(const Call& call, const BinaryScales& s) {
  const bool is_square = call.op.code == Builtin::kSquaredDifference;
  const bool is_wide = call.out().type == TensorType::kInt16;
  const int headroom = is_square ? (is_wide ? 0 : 7) : (is_wide ? 15 : 20);
  const double common = 2.0 * std::max(s.a.scale, s.b.scale);
  const double unit = common / (1 << headroom);
  const Factor factor_a = Factor::Of(s.a.scale / common);
  const Factor factor_b = Factor::Of(s.b.scale / common);
  const Factor factor = Factor::Of((is_square ? unit * unit : unit) / s.out.scale);
  if (!is_square && factor.exponent > 0) return Unsupported("its output scale is too fine for the kernel");
  const int64_t sign = call.op.code == Builtin::kAdd ? 1 : -1;
  return s.Apply(call, [&](int32_t x, int32_t y) {
    const int64_t sum = factor_a.Scale(x * (1 << headroom)) + sign * factor_b.Scale(y * (1 << headroom));
    return call.Scale(factor, is_square ? sum * sum : sum);
  });
}

Output Quotient(const Call& call, const BinaryScales& s) {
  const Ints divisors = IntsOf(call.in(1));
  if (std::count(divisors.begin(), divisors.end(), s.b.zero) > 0) return InvalidArgument("it divides by zero");
  const Factor factor = Factor::Of(s.a.scale / (static_cast<double>(s.b.scale) * s.out.scale));
  return s.Apply(call, [&](int32_t x, int32_t y) {
    if (y < 0) x = -x;
    const Factor inverse = Reciprocal(std::abs(y), 31);
    const int headroom = std::countl_zero(static_cast<uint32_t>(x < 0 ? ~x : x)) - 1;
    const int32_t quotient = Factor{inverse.multiplier, headroom}.Scale(x);
    return Factor{factor.multiplier, factor.exponent + inverse.exponent - headroom}.Scale(quotient);
  });
}

Output FloatPrelu(const Call& call) {
  const std::vector<float> values = FloatsOf(call.in(0));
  const std::vector<float> slopes = FloatsOf(call.in(1));
  std::vector<float> results;
  ForEachPair(call,
              [&](int64_t i, int64_t j) { results.push_back(values[i] >= 0 ? values[i] : values[i] * slopes[j]); });
  return BytesOf(results);
}

template <typename T>
Bytes CompareValues(const Call& call, const std::vector<T>& a, const std::vector<T>& b) {
  using enum Builtin;
  const Builtin code = call.op.code;
  Bytes results;
  ForEachPair(call, [&](int64_t i, int64_t j) {
    const bool ordered = code == kLess || code == kLessEqual ? a[i] < b[j] : code != kEqual && a[i] > b[j];
    const bool equal = a[i] == b[j];
    results.push_back(code == kNotEqual ? !equal : ordered || (equal && code != kLess && code != kGreater));
  });
  return results;
}

// 8-bit values are compared as real numbers with 8 fraction bits, and int16 ones too, but only for equality.
std::vector<int64_t> ComparableValues(const Tensor& tensor, Builtin code) {
  std::vector<int64_t> values = WideIntsOf(tensor);
  const StatusOr<Affine> affine = AffineOf(tensor);
  const bool is_equality = code == Builtin::kEqual || code == Builtin::kNotEqual;
  if (!affine.ok() || BitsOf(tensor.type) > (is_equality ? 16 : 8)) return values;
  const Factor factor = Factor::Of(affine->scale);
  for (int64_t& value : values) value = factor.Scale(Wrap32((value - affine->zero) * 256));
  return values;
}

}  // namespace

Output Arithmetic(const Call& call) {
  using enum Builtin;
  const Builtin code = call.op.code;
  const TensorType type = call.out().type;
  const bool has_narrow_slopes = code == kPrelu && type == TensorType::kInt16 && call.in(1).type == TensorType::kInt8;
  if (call.in(0).type != type || (call.in(1).type != type && !has_narrow_slopes)) return NoKernel(call);
  if (code == kPrelu && type == TensorType::kFloat32) return FloatPrelu(call);
  if (!IsQuantizedType(type)) return PlainArithmetic(call);
  if (code == kMaximum || code == kMinimum) {
    return CombineInts(call, [&](int32_t x, int32_t y) { return code == kMaximum ? std::max(x, y) : std::min(x, y); });
  }
  BinaryScales s;
  MARKEB_ASSIGN_OR_RETURN(s.a, AffineOf(call.in(0)));
  MARKEB_ASSIGN_OR_RETURN(s.b, AffineOf(call.in(1)));
  MARKEB_ASSIGN_OR_RETURN(s.out, AffineOf(call.out()));
  MARKEB_ASSIGN_OR_RETURN(s.limits, ActivationLimits(call.options.activation, s.out));
  if (code == kAdd || code == kSub || code == kSquaredDifference) return AlignedSum(call, s);
  if (code == kDiv) return Quotient(call, s);
  if (code != kMul && code != kPrelu) return NoKernel(call);
  const Factor product = Factor::Of(static_cast<double>(s.a.scale) * s.b.scale / s.out.scale);
  const Factor identity = Factor::Of(static_cast<double>(s.a.scale) / s.out.scale);
  return s.Apply(call, [&](int32_t x, int32_t y) {
    return code == kPrelu && x >= 0 ? call.Scale(identity, x) : call.Scale(product, int64_t{x} * y);
  });
}

Output Compare(const Call& call) {
  const TensorType type = call.in(0).type;
  if (call.in(1).type != type || call.out().type != TensorType::kBool) return NoKernel(call);
  if (type == TensorType::kFloat32) return CompareValues(call, FloatsOf(call.in(0)), FloatsOf(call.in(1)));
  if (!IntegerTypeOf(type)) return NoKernel(call);
  return CompareValues(call, ComparableValues(call.in(0), call.op.code), ComparableValues(call.in(1), call.op.code));
}

Output Logic(const Call& call) {
  const auto is_bool = [](const Tensor& tensor) { return tensor.type == TensorType::kBool; };
  if (!std::all_of(call.subgraph.tensors.begin(), call.subgraph.tensors.end(), is_bool)) return NoKernel(call);
  if (call.op.code == Builtin::kLogicalNot) return MapInts(call, [](int32_t x) { return x == 0; });
  const bool needs_both = call.op.code == Builtin::kLogicalAnd;
  return CombineInts(call, [&](int32_t x, int32_t y) { return needs_both ? x != 0 && y != 0 : x != 0 || y != 0; });
}

Output Select(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != TensorType::kBool || call.in(1).type != type || call.in(2).type != type || BitsOf(type) < 8)
    return NoKernel(call);
  const Shape& shape = call.out().shape;
  Shape condition = call.shape(0);
  const bool by_row =
      call.op.code == Builtin::kSelect && !shape.empty() && condition == Shape{shape[0]} && call.shape(1) == shape;
  if (by_row) condition.resize(shape.size(), 1);
  const size_t size = BitsOf(type) / 8;
  Bytes result(call.out().ByteSize());
  for (size_t slot : {1, 2}) {
    uint8_t* target = result.data();
    tflite::ForEachOffset(shape, tflite::BroadcastStrides(condition, shape),
                          tflite::BroadcastStrides(call.shape(slot), shape), [&](int64_t i, int64_t j) {
                            if ((call.in(0).data[i] != 0) == (slot == 1))
                              std::memcpy(target, &call.in(slot).data[j * size], size);
                            target += size;
                          });
  }
  return result;
}

// Updates add up, from stored zeros.
Output ScatterNd(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(1).type != type || (!IntegerTypeOf(type) && type != TensorType::kFloat32)) return NoKernel(call);
  MARKEB_ASSIGN_OR_RETURN(const Shape rows, IndexedRows(call.out().shape, call.in(0)));
  const int64_t run = tflite::SizeBetween(call.out().shape, call.shape(0).back(), call.out().shape.size());
  const size_t size = BitsOf(type) / 8;
  Bytes result(call.out().ByteSize());
  for (int64_t i = 0; i < call.in(1).ElementCount(); ++i) {
    uint8_t* target = &result[(rows[i / run] * run + i % run) * size];
    const uint8_t* update = &call.in(1).data[i * size];
    if (const std::optional<DataType> integer = IntegerTypeOf(type)) {
      const uint64_t sum =
          static_cast<uint64_t>(LoadElement(*integer, target)) + static_cast<uint64_t>(LoadElement(*integer, update));
      StoreElement(*integer, target, type == TensorType::kBool ? sum != 0 : static_cast<int64_t>(sum));
    } else {
      Store(target, Load<float>(target) + Load<float>(update));
    }
  }
  return result;
}

// Only the uint8 kernel rescales its inputs.
Output Concatenation(const Call& call) {
  if (call.options.activation != tflite::Activation::kNone) return Unsupported("it has a fused activation");
  tflite::Subgraph rescaled = call.subgraph;
  std::vector<Bytes> parts(call.op.inputs.size());
  for (size_t slot = 0; slot < parts.size(); ++slot) {
    Tensor& part = rescaled.tensors[call.op.inputs[slot]];
    if (part.type != TensorType::kUint8 || part.quantization == call.out().quantization) continue;
    MARKEB_ASSIGN_OR_RETURN(const Affine from, AffineOf(part));
    MARKEB_ASSIGN_OR_RETURN(const Affine to, AffineOf(call.out()));
    const float ratio = from.scale * (1 / to.scale);
    const float offset = static_cast<float>(-from.zero) * ratio;
    const Affine steps{1, to.zero};
    for (uint8_t value : part.data)
      parts[slot].push_back(
          static_cast<uint8_t>(to.limits.Clamp(steps.Nearest(static_cast<float>(value) * ratio + offset))));
    part.data = parts[slot];
  }
  MARKEB_ASSIGN_OR_RETURN(std::vector<Bytes> outputs, Move({rescaled, call.op}));
  return std::move(outputs[0]);
}

}  // namespace markeb::reference
