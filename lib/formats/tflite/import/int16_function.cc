#include "formats/tflite/import/int16_function.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "ir/scalar.h"

namespace markeb::tflite {
namespace {

using enum DataType;
using ir::ValueId;
using ByteTable = std::vector<int32_t>;

constexpr int kSegment = 256;
constexpr int kMostDegree = 3;
constexpr int kMostStrays = 4;  // In one segment.
constexpr int kFractionBits = 12;
// A table's two ends must be 0, since every argument outside the stretch takes one of them.
constexpr int kStretch = kSegment - 2;

// By the operations that each takes, of which one on int32 counts as three on bytes.
constexpr int64_t kDegreePrice = 9;
constexpr int64_t kStretchPrice = 6;
constexpr int64_t kStrayPrice = 5;
constexpr int64_t kMostPrice = 128;

// Of the place in the segment, from -1 to 1.
using Polynomial = std::array<double, kMostDegree + 1>;

double ValueAt(const Polynomial& polynomial, int place) {
  double value = 0;
  for (int power = kMostDegree; power >= 0; --power) value = value * (place - 128) / 128 + polynomial[power];
  return value;
}

// The multiple of `unit` that is nearest to `values`, added to `sum` with `sign`.
template <typename Values>
void AddProjection(const Polynomial& unit, Values values, double sign, Polynomial& sum) {
  double along = 0;
  double norm = 0;
  for (int place = 0; place < kSegment; ++place) {
    along += values(place) * ValueAt(unit, place);
    norm += ValueAt(unit, place) * ValueAt(unit, place);
  }
  for (int power = 0; power <= kMostDegree; ++power) sum[power] += sign * along / norm * unit[power];
}

std::array<Polynomial, kMostDegree + 1> OrthogonalPolynomials() {
  std::array<Polynomial, kMostDegree + 1> units = {};
  for (int degree = 0; degree <= kMostDegree; ++degree) {
    units[degree][degree] = 1;
    const Polynomial power = units[degree];
    for (int lower = 0; lower < degree; ++lower)
      AddProjection(units[lower], [&](int place) { return ValueAt(power, place); }, -1, units[degree]);
  }
  return units;
}

struct Form {
  std::vector<ByteTable> coefficients;  // For each power and each segment, with kFractionBits.
  std::vector<int32_t> errors;          // What each argument's result still lacks.
  std::vector<int> stretches;           // Their first arguments, counted from the least.
  int strays = 0;

  int64_t Price() const {
    return kDegreePrice * std::ssize(coefficients) + kStretchPrice * std::ssize(stretches) + kStrayPrice * strays;
  }
};

// Least squares. A segment that is flat, or too wild for 32 bits, gets its first result.
std::vector<ByteTable> Fit(std::span<const int32_t> results, std::span<const double> unrounded, int degree) {
  constexpr double kMostValue = 1 << (30 - kFractionBits);
  const std::array<Polynomial, kMostDegree + 1> units = OrthogonalPolynomials();
  std::vector<ByteTable> coefficients(degree + 1);
  for (size_t first = 0; first < results.size(); first += kSegment) {
    Polynomial fit = {};
    for (int d = 0; d <= degree; ++d)
      AddProjection(units[d], [&](int place) { return unrounded[first + place]; }, 1, fit);
    const double reach =
        std::accumulate(fit.begin(), fit.end(), 0.0, [](double sum, double c) { return sum + std::abs(c); });
    if (!(reach < kMostValue) || std::ranges::count(results.subspan(first, kSegment), results[first]) == kSegment)
      fit = {static_cast<double>(results[first])};
    for (int power = 0; power <= degree; ++power)
      coefficients[power].push_back(static_cast<int32_t>(std::llround(std::ldexp(fit[power], kFractionBits))));
  }
  return coefficients;
}

// With the arithmetic of AddPolynomial.
std::vector<int32_t> ErrorsOf(const std::vector<ByteTable>& coefficients, std::span<const int32_t> results,
                              DataType element) {
  std::vector<int32_t> errors;
  for (int i = 0; i < std::ssize(results); ++i) {
    int64_t value = 0;
    for (auto table = coefficients.rbegin(); table != coefficients.rend(); ++table)
      value = Rescale(value * (i % kSegment - 128), {1, 7}, Rounding::kNatural) + (*table)[i / kSegment];
    value = Rescale(value, {1, kFractionBits}, Rounding::kNatural);
    const bool is_right = std::clamp(value, MinOf(element), MaxOf(element)) == results[i];
    errors.push_back(is_right ? 0 : static_cast<int32_t>(results[i] - value));
  }
  return errors;
}

// They cover all that `strays` patches of a byte in each segment cannot.
std::vector<int> StretchesFor(const std::vector<int32_t>& errors, int strays) {
  std::vector<int> starts;
  int covered = 0;
  for (int first = 0; first < std::ssize(errors); first += kSegment) {
    int spare = strays;
    for (int i = std::max(first, covered); i < first + kSegment; i = std::max(i + 1, covered)) {
      if (errors[i] == 0 || (std::abs(errors[i]) <= MaxOf(kInt8) && spare-- > 0)) continue;
      starts.push_back(i);
      covered = i + kStretch;
    }
  }
  return starts;
}

Form CheapestForm(std::span<const int32_t> results, std::span<const double> unrounded, DataType element) {
  std::optional<Form> best;
  for (int degree = 1; degree <= kMostDegree; ++degree) {
    Form form = {Fit(results, unrounded, degree)};
    form.errors = ErrorsOf(form.coefficients, results, element);
    for (form.strays = 0; form.strays <= kMostStrays; ++form.strays) {
      form.stretches = StretchesFor(form.errors, form.strays);
      if (!best || form.Price() < best->Price()) best = form;
    }
  }
  return *best;
}

// A scale and a clamp, if those are all there is to it.
std::optional<OutputStage> AsRescale(std::span<const int32_t> results, std::span<const double> unrounded,
                                     DataType element) {
  constexpr int kZero = 32768;
  const auto slope = static_cast<float>(unrounded[kZero + 1] - unrounded[kZero]);
  if (!(slope > 0 && slope < kZero)) return std::nullopt;
  for (const Rounding rounding : {Rounding::kNatural, Rounding::kSymmetric}) {
    const OutputStage stage = {ScaleOf(slope), rounding, results[kZero], results.front(), results.back()};
    bool is_right = stage.min <= stage.max;
    for (int i = 0; is_right && i < std::ssize(results); ++i)
      is_right = ir::ApplyStage(stage, i - kZero, element) == results[i];
    if (is_right) return stage;
  }
  return std::nullopt;
}

ValueId AddPolynomial(ir::Builder& builder, ValueId segment, ValueId place,
                      const std::vector<ByteTable>& coefficients) {
  const ValueId wide_place = builder.AddConvert(place, {}, kInt32);
  ValueId value = ir::AddByteTable(builder, segment, coefficients.back(), kInt32);
  for (size_t power = coefficients.size() - 1; power-- > 0;) {
    value = ir::AddPlain(builder, Function::kMul, value, wide_place, kInt32, {.scale = {1, 7}});
    value =
        ir::AddPlain(builder, Function::kAdd, value, ir::AddByteTable(builder, segment, coefficients[power], kInt32),
                     kInt32, {.scale = {1, power == 0 ? kFractionBits : 0}});
  }
  return value;
}

// It takes what it patches out of `errors`, as does the next.
ValueId AddStretch(ir::Builder& builder, ValueId x, int start, std::vector<int32_t>& errors) {
  // The table's middle must be an int16 too.
  const int first = std::min<int>(start, static_cast<int>(errors.size()) - kStretch);
  OutputStage patch = {.lookup = Lookup::kInt8ToInt32, .table = ByteTable(kSegment)};
  for (int i = 0; i < kStretch; ++i) patch.table[i + 1] = std::exchange(errors[first + i], 0);
  return ir::AddPlain(builder, Function::kSub, x, INT16_MIN + first + 127, kInt32, std::move(patch));
}

ValueId AddStrays(ir::Builder& builder, ValueId segment, ValueId place, std::vector<int32_t>& errors) {
  ByteTable places(kSegment);
  ByteTable amounts(kSegment);
  for (int i = 0; i < std::ssize(errors); ++i) {
    if (errors[i] == 0 || amounts[i / kSegment] != 0) continue;
    places[i / kSegment] = i % kSegment - 128;
    amounts[i / kSegment] = std::exchange(errors[i], 0);
  }
  OutputStage is_zero = {.lookup = Lookup::kInt8, .table = ByteTable(kSegment)};
  is_zero.table[128] = 1;
  const ValueId is_there = ir::AddPlain(builder, Function::kSub, place,
                                        ir::AddByteTable(builder, segment, places, kInt8), kInt8, std::move(is_zero));
  return ir::AddPlain(builder, Function::kMul, is_there, ir::AddByteTable(builder, segment, amounts, kInt8), kInt8);
}

}  // namespace

StatusOr<ValueId> AddInt16Function(ir::Builder& builder, ValueId x, std::span<const int32_t> results,
                                   std::span<const double> unrounded, DataType element) {
  if (const std::optional<OutputStage> stage = AsRescale(results, unrounded, element))
    return builder.AddConvert(x, {.stage = *stage}, element);
  Form form = CheapestForm(results, unrounded, element);
  if (form.Price() > kMostPrice) return Unsupported("this function of int16 data is too rough for the NPU's tables");

  const ValueId segment = ir::AddPlain(builder, Function::kSub, x, 128, kInt8, {.scale = {1, 8}});
  const ValueId place = builder.AddBinary(x, builder.AddConvert(segment, {}, kInt16),
                                          {Function::kSub, {}, {.left_shift = 8}, {.zero_point = -128}}, kInt8);
  ValueId value = AddPolynomial(builder, segment, place, form.coefficients);
  for (const int start : form.stretches)
    value = ir::AddPlain(builder, Function::kAdd, value, AddStretch(builder, x, start, form.errors), kInt32);
  ValueId strays;
  for (int pass = 0; pass < form.strays; ++pass) {
    const ValueId patch = AddStrays(builder, segment, place, form.errors);
    strays = pass == 0 ? patch : ir::AddPlain(builder, Function::kAdd, strays, patch, kInt8);
  }
  if (std::ranges::count(form.errors, 0) != std::ssize(form.errors))
    return Internal("a function of int16 lacks a patch");
  if (strays.valid())
    value = ir::AddPlain(builder, Function::kAdd, value, builder.AddConvert(strays, {}, kInt32), kInt32);
  return builder.AddConvert(value, {}, element);
}

}  // namespace markeb::tflite
