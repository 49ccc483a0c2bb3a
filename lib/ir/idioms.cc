#include "ir/idioms.h"

#include <algorithm>

namespace markeb::ir {
namespace {

struct EvenRun {
  int64_t count = 1;
  int64_t step = 1;
};

EvenRun LeadingRun(std::span<const int64_t> positions) {
  if (positions.size() == 1) return {};
  const int64_t step = positions[1] - positions[0];
  // A lone step back is usually the start of the next run.
  if (step < 0 && (positions.size() == 2 || positions[2] - positions[1] != step)) return {};
  size_t count = 2;
  while (count < positions.size() && positions[count] - positions[count - 1] == step) ++count;
  return {static_cast<int64_t>(count), step};
}

ValueId AddRepeat(Builder& builder, ValueId x, size_t axis, int64_t times) {
  constexpr int64_t kMostCopies = 4;
  Dims result = builder.shape(x);
  const int64_t size = result[axis];
  result[axis] *= times;
  if (size == 1) return builder.AddBroadcast(x, result);
  if (times <= kMostCopies) return builder.AddConcat(std::vector<ValueId>(times, x), axis);
  const int64_t outer = AxesProduct(result, 0, axis);
  const int64_t inner = size * AxesProduct(result, axis + 1, result.size());
  x = builder.AddReshape(x, {outer, 1, inner});
  return builder.AddReshape(builder.AddBroadcast(x, {outer, times, inner}), result);
}

}  // namespace

Dims WithRank(Dims shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

int64_t AxesProduct(const Dims& shape, size_t begin, size_t end) {
  return Product(std::span(shape).subspan(begin, end - begin));
}

ValueId AddPlain(Builder& builder, Function function, ValueId lhs, ValueId rhs, DataType element, OutputStage stage) {
  return builder.AddBinary(lhs, rhs, {.function = function, .stage = std::move(stage)}, element);
}

ValueId AddPlain(Builder& builder, Function function, ValueId lhs, int64_t rhs, DataType element, OutputStage stage) {
  const ValueId scalar = builder.AddScalar(builder.element(lhs), rhs, builder.shape(lhs).size());
  return AddPlain(builder, function, lhs, scalar, element, std::move(stage));
}

ValueId AddPlain(Builder& builder, Function function, int64_t lhs, ValueId rhs, DataType element, OutputStage stage) {
  const ValueId scalar = builder.AddScalar(builder.element(rhs), lhs, builder.shape(rhs).size());
  return AddPlain(builder, function, scalar, rhs, element, std::move(stage));
}

ValueId AddCast(Builder& builder, ValueId x, DataType element) {
  const Type from = builder.type(x);
  if (SizeOf(from.element) == SizeOf(element)) return builder.AddBitcast(x, element);
  if (from.element == DataType::kInt64) {
    x = builder.AddBitcast(builder.AddReshape(x, {from.Elements(), 1}), DataType::kInt32);
    x = builder.AddReshape(builder.AddAxisSlice(x, 1, 0, 1), from.shape);
    if (element == DataType::kInt32) return x;
  }
  const bool fits = MinOf(element) <= MinOf(from.element) && MaxOf(from.element) <= MaxOf(element);
  return builder.AddConvert(x, {.stage = {.wrap = !fits}}, element);
}

ValueId AddByteTable(Builder& builder, ValueId x, std::vector<int32_t> table, DataType element) {
  Convert convert{.stage = {.lookup = Lookup::kInt8, .table = std::move(table)}};
  if (element == DataType::kUint8) convert.stage.lookup = Lookup::kUint8;
  if (element == DataType::kInt32) convert.stage.lookup = Lookup::kInt8ToInt32;
  // The table's index has the sign of its result.
  if (IsSigned(element) && !IsSigned(builder.element(x))) convert.input_zero_point = 128;
  if (!IsSigned(element) && IsSigned(builder.element(x))) convert.input_zero_point = -128;
  return builder.AddConvert(x, std::move(convert), element);
}

ValueId AddComparison(Builder& builder, ValueId lhs, ValueId rhs, Elementwise comparison, DataType element) {
  const ValueId mask = builder.AddBinary(lhs, rhs, std::move(comparison), DataType::kInt8);
  return AddPlain(builder, Function::kSub, 0, mask, element);
}

ValueId AddIsNonZero(Builder& builder, ValueId x, DataType element) {
  // Saturation keeps zero apart from everything else.
  if (SizeOf(builder.element(x)) > 1) x = builder.AddConvert(x, {}, DataType::kInt8);
  std::vector<int32_t> table(256, 1);
  table[-MinOf(builder.element(x))] = 0;
  return AddByteTable(builder, x, std::move(table), element);
}

// One of the two products is 0, so the sum cannot overflow.
ValueId AddSelect(Builder& builder, ValueId condition, ValueId if_true, ValueId if_false) {
  const DataType element = builder.element(if_true);
  const ValueId yes = AddCast(builder, condition, element);
  const ValueId no = AddPlain(builder, Function::kSub, 1, yes, element);
  if_true = AddPlain(builder, Function::kMul, if_true, yes, element);
  if_false = AddPlain(builder, Function::kMul, if_false, no, element);
  return AddPlain(builder, Function::kAdd, if_true, if_false, element);
}

ValueId AddTile(Builder& builder, ValueId x, const Dims& multiples) {
  Dims result = builder.shape(x);
  for (size_t axis = result.size(); axis-- > 0;) {
    if (result[axis] > 1 && multiples[axis] > 1) x = AddRepeat(builder, x, axis, multiples[axis]);
    result[axis] *= multiples[axis];
  }
  return builder.AddBroadcast(x, result);
}

ValueId AddTake(Builder& builder, ValueId x, size_t axis, std::span<const int64_t> positions) {
  std::vector<ValueId> pieces;
  while (!positions.empty()) {
    const auto [count, step] = LeadingRun(positions);
    if (step == 0) {
      pieces.push_back(AddRepeat(builder, builder.AddAxisSlice(x, axis, positions[0], 1), axis, count));
    } else if (step > 0) {
      pieces.push_back(builder.AddAxisSlice(x, axis, positions[0], count, step));
    } else {
      pieces.push_back(builder.AddReverse(builder.AddAxisSlice(x, axis, positions[count - 1], count, -step), axis));
    }
    positions = positions.subspan(count);
  }
  return builder.AddConcat(std::move(pieces), axis);
}

int64_t CountRuns(std::span<const int64_t> positions) {
  int64_t runs = 0;
  for (; !positions.empty(); ++runs) positions = positions.subspan(LeadingRun(positions).count);
  return runs;
}

}  // namespace markeb::ir
