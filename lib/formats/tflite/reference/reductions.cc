// Operators that look along an axis.
#include <bit>
#include <cmath>

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/fixed_point.h"
#include "formats/tflite/reference/sampled_function.h"

namespace markeb::reference {
namespace {

// Lets `change` rewrite each row along the last axis.
template <typename T, typename Change>
std::vector<T> ChangeRows(const Call& call, std::vector<T> values, Change change) {
  const size_t depth = call.shape(0).back();
  for (size_t start = 0; start < values.size(); start += depth) change(std::span(values).subspan(start, depth));
  return values;
}

Bytes FloatSoftmax(const Call& call) {
  return BytesOf(ChangeRows(call, FloatsOf(call.in(0)), [&](std::span<float> row) {
    const float top = *std::max_element(row.begin(), row.end());
    float sum = 0;
    for (float& value : row) sum += value = static_cast<float>(std::exp(double{(value - top) * call.options.beta}));
    for (float& value : row) value /= sum;
  }));
}

Bytes Softmax8(const Call& call, double step) {
  constexpr int kDifferenceBits = 5;
  constexpr int kSumBits = 12;
  const Factor factor = Factor::Of(std::min<double>(std::ldexp(step, 31 - kDifferenceBits), INT32_MAX));
  Ints exponentials(256);
  for (int32_t drop = 0; drop <= std::min(255, InputRadius(kDifferenceBits, factor.exponent)); ++drop) {
    exponentials[drop] = ExpOfNegative(factor.Scale(-drop), kDifferenceBits);
  }
  if (call.kernel_options.keeps_tables) call.result.tables.emplace_back(exponentials.rbegin(), exponentials.rend());
  const TensorType type = call.out().type;
  const Limits limits = LimitsOf(type);
  const auto normalise = [&](std::span<int32_t> row) {
    const int32_t top = *std::max_element(row.begin(), row.end());
    int64_t sum = 0;
    for (int32_t value : row) sum += RoundOff(exponentials[top - value], kSumBits);
    call.Wrap(sum);
    const Factor inverse = Reciprocal(Wrap32(std::min<int64_t>(sum, INT32_MAX)), kSumBits);
    const int bits = 31 - BitsOf(type) - inverse.exponent;
    for (int32_t& value : row)
      value = limits.Clamp(RoundOff(HighProduct(inverse.multiplier, exponentials[top - value]), bits) + limits.low);
  };
  return BytesOf(ChangeRows(call, IntsOf(call.in(0)), normalise), type);
}

Bytes Softmax16(const Call& call, double step) {
  const Factor factor = Factor::Of(step / (10.0 / 65535));
  // TFLite Micro builds both tables in single precision, from a scale for each range.
  constexpr float kRange = 65535;
  const float width = 2 / kRange * INT16_MAX - 2 / kRange * INT16_MIN;
  const SampledFunction exponential(10 / kRange * -kRange, 0.0f, width,
                                    [](float x) { return static_cast<float>(std::exp(double{x})); });
  const SampledFunction one_over_one_plus(0.0f, 1 / kRange * kRange, width, [](float x) { return 1 / (1 + x); });
  for (const SampledFunction* function : {&exponential, &one_over_one_plus}) {
    if (!call.kernel_options.keeps_tables) break;
    Ints& table = call.result.tables.emplace_back();
    for (int32_t x = INT16_MIN; x <= INT16_MAX; ++x) table.push_back((*function)(x));
  }
  const auto normalise = [&](std::span<int32_t> row) {
    const int32_t top = *std::max_element(row.begin(), row.end());
    int64_t sum = 0;
    for (int32_t& value : row)
      sum += value = exponential(kInt16Limits.Clamp(int64_t{factor.Scale(value - top)} + INT16_MAX));
    call.Wrap(sum);
    const auto total = static_cast<uint32_t>(std::clamp<int64_t>(sum, 2, INT32_MAX));
    const int zeros = std::countl_zero(total);
    const int64_t mantissa = ((int64_t{total} << (zeros - 1)) + (1 << 13)) >> 14;
    const int64_t inverse = one_over_one_plus(kInt16Limits.Clamp(mantissa - (3 << 15)));
    for (int32_t& value : row)
      value = Limits{0, INT16_MAX}.Clamp((value * inverse + (1 << (30 - zeros))) >> (31 - zeros));
  };
  return BytesOf(ChangeRows(call, IntsOf(call.in(0)), normalise), TensorType::kInt16);
}

// The input as `outer` blocks of `length` steps of `inner` elements.
struct AxisView {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  int64_t At(int64_t line, int64_t step) const { return (line / inner * length + step) * inner + line % inner; }
};

StatusOr<AxisView> ViewAlongAxis(const Call& call) {
  const Shape& shape = call.shape(0);
  MARKEB_ASSIGN_OR_RETURN(const int axis, call.Axis(1, call.in(0).rank()));
  return AxisView{tflite::SizeBetween(shape, 0, axis), shape[axis], tflite::SizeBetween(shape, axis + 1, shape.size())};
}

template <typename T>
Ints FindExtremes(const AxisView& view, const std::vector<T>& values, bool largest) {
  Ints results(view.outer * view.inner);
  for (int64_t line = 0; line < std::ssize(results); ++line) {
    for (int32_t step = 1; step < view.length; ++step) {
      const T value = values[view.At(line, step)];
      const T best = values[view.At(line, results[line])];
      if (largest ? value > best : value < best) results[line] = step;
    }
  }
  return results;
}

template <typename Sum, typename T>
std::vector<T> RunningSums(const Call& call, const AxisView& view, std::vector<T> values) {
  for (int64_t line = 0; line < view.outer * view.inner; ++line) {
    Sum sum = 0;
    for (int64_t step = 0; step < view.length; ++step) {
      T& value = values[view.At(line, call.options.reverse ? view.length - 1 - step : step)];
      const Sum before = std::exchange(sum, sum + value);
      const Sum total = call.options.exclusive ? before : sum;
      if constexpr (std::is_integral_v<T>) call.Wrap(total);
      value = static_cast<T>(total);
    }
  }
  return values;
}

// The division of a mean goes into the multiplier, which first gains as many bits as it is about to lose.
Factor DividedBy(Factor factor, int64_t count) {
  const int bits = std::min({63 - std::countl_zero(static_cast<uint64_t>(count)), 32, 31 + factor.exponent});
  return {Wrap32((int64_t{factor.multiplier} << bits) / count), factor.exponent - bits};
}

}  // namespace

Output Softmax(const Call& call) {
  const TensorType from = call.in(0).type;
  const TensorType to = call.out().type;
  if (from == TensorType::kFloat32 && to == from) return FloatSoftmax(call);
  if (!IsQuantizedType(from) || (to != from && to != TensorType::kInt16)) return NoKernel(call);
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  const double step = static_cast<double>(in.scale) * call.options.beta;
  if (!std::isfinite(step) || step <= 0) return Unsupported("its beta is not positive");
  return from == TensorType::kInt16 ? Softmax16(call, step) : Softmax8(call, step);
}

Output L2Normalization(const Call& call) {
  const TensorType type = call.out().type;
  if (call.in(0).type != type || call.options.activation != tflite::Activation::kNone) return NoKernel(call);
  if (type == TensorType::kFloat32) {
    return BytesOf(ChangeRows(call, FloatsOf(call.in(0)), [](std::span<float> row) {
      float sum = 0;
      for (float value : row) sum += value * value;
      for (float& value : row) value /= std::max(std::sqrt(sum), 1e-6f);
    }));
  }
  if (BitsOf(type) != 8) return NoKernel(call);
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  // The output has scale 1/128, and its zero in the middle of the type.
  const auto normalise = [&](std::span<int32_t> row) {
    int64_t sum = 0;
    for (int32_t value : row) sum += int64_t{value - in.zero} * (value - in.zero);
    Factor factor = InverseSquareRoot(call.Wrap(sum));
    const bool is_signed = type == TensorType::kInt8;
    if (is_signed) factor.exponent += 7;
    for (int32_t& value : row)
      value = in.limits.Clamp(is_signed ? factor.Scale(value - in.zero) : 128 + factor.Scale(128 * (value - in.zero)));
  };
  return BytesOf(ChangeRows(call, IntsOf(call.in(0)), normalise), type);
}

Output Reduce(const Call& call) {
  using enum Builtin;
  const Builtin code = call.op.code;
  const TensorType type = call.out().type;
  const bool is_logic = code == kReduceAny || code == kReduceAll;
  if (call.in(0).type != type || is_logic != (type == TensorType::kBool)) return NoKernel(call);
  if (!is_logic && !IsQuantizedType(type)) return PlainArithmetic(call);
  if (code == kReduceProd) return NoKernel(call);
  if (call.in(0).data.empty()) {
    if (code == kMean || code == kSum) return Unsupported("there is no kernel for a quantised sum of nothing");
    const Limits limits = is_logic ? Limits{0, 1} : LimitsOf(type);
    const int64_t start = code == kReduceMax || code == kReduceAny ? limits.low : limits.high;
    return BytesOf(Ints(call.out().ElementCount(), static_cast<int32_t>(start)), type);
  }

  MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> targets, tflite::ReductionStrides(call));
  const Ints values = IntsOf(call.in(0));
  const bool adds = code == kMean || code == kSum;
  const bool largest = code == kReduceMax || code == kReduceAny;
  std::vector<int64_t> results(call.out().ElementCount(), adds ? 0 : largest ? INT32_MIN : INT32_MAX);
  tflite::ForEachOffset(call.shape(0), tflite::StridesOf(call.shape(0)), targets, [&](int64_t from, int64_t to) {
    const int64_t value = values[from];
    results[to] = adds ? results[to] + value : largest ? std::max(results[to], value) : std::min(results[to], value);
  });
  if (adds) {
    MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
    MARKEB_ASSIGN_OR_RETURN(const Affine out, AffineOf(call.out()));
    const int64_t count = std::ssize(values) / std::ssize(results);
    const Factor factor = DividedBy(Factor::Of(static_cast<double>(in.scale) / out.scale), code == kMean ? count : 1);
    for (int64_t& result : results)
      result = out.limits.Clamp(int64_t{call.Scale(factor, result - count * in.zero)} + out.zero);
  }
  return BytesOf(Ints(results.begin(), results.end()), type);
}

Output ArgExtreme(const Call& call) {
  const TensorType type = call.out().type;
  MARKEB_ASSIGN_OR_RETURN(const AxisView view, ViewAlongAxis(call));
  const bool largest = call.op.code == Builtin::kArgMax;
  if (type != TensorType::kInt32 && type != TensorType::kInt64) return NoKernel(call);
  if (call.in(0).type == TensorType::kFloat32) return BytesOf(FindExtremes(view, FloatsOf(call.in(0)), largest), type);
  const std::optional<std::vector<int64_t>> values = call.in(0).Integers();
  if (!values) return NoKernel(call);
  return BytesOf(FindExtremes(view, *values, largest), type);
}

Output Cumsum(const Call& call) {
  const TensorType type = call.out().type;
  MARKEB_ASSIGN_OR_RETURN(const AxisView view, ViewAlongAxis(call));
  if (call.in(0).type != type) return NoKernel(call);
  if (type == TensorType::kFloat32) return BytesOf(RunningSums<float>(call, view, FloatsOf(call.in(0))));
  if (type == TensorType::kInt32) return BytesOf(RunningSums<int64_t>(call, view, IntsOf(call.in(0))), type);
  if (type != TensorType::kInt8) return NoKernel(call);
  // As ADD does with two inputs of one scale.
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  MARKEB_ASSIGN_OR_RETURN(const Affine out, AffineOf(call.out()));
  constexpr int32_t kUnit = 1 << 19;
  Ints values = IntsOf(call.in(0));
  for (int32_t& value : values) value = (value - in.zero) * kUnit;
  values = RunningSums<int64_t>(call, view, std::move(values));
  const Factor factor = Factor::Of(static_cast<double>(in.scale) / kUnit / out.scale);
  for (int32_t& value : values) value = out.limits.Clamp(int64_t{call.Scale(factor, value)} + out.zero);
  return BytesOf(values, type);
}

}  // namespace markeb::reference
