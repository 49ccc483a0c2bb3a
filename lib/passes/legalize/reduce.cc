// Reductions as pools over a view of their operand.
#include "passes/legalize/reduce.h"

#include <cmath>
#include <numeric>

#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxRowsOfWindow = 64;
constexpr int64_t kMaxIndices = 32768;

ValueId PoolOver(Rewriter& rewriter, ValueId x, const ir::Reduce& op, int64_t rows, int64_t columns, DataType element) {
  const Window window{.y = {.taps = rows}, .x = {.taps = columns}};
  return rewriter.AddPool(x, {op.function, window, op.input_zero_point, op.stage}, element);
}

// Halves `axis` until it is 1, with elementwise operations.
ValueId ReduceByHalving(Rewriter& rewriter, ValueId x, size_t axis, Function function) {
  const DataType element = rewriter.element(x);
  std::vector<ValueId> leftovers;
  for (int64_t length = rewriter.shape(x)[axis]; length > 1;) {
    // An extreme may see the middle element twice; a sum sets the last aside.
    const int64_t half = function == Function::kAdd ? length / 2 : CeilDiv(length, 2);
    if (2 * half < length) leftovers.push_back(rewriter.AddAxisSlice(x, axis, length - 1, 1));
    const ValueId upper = rewriter.AddAxisSlice(x, axis, length / 2, half);
    x = AddPlain(rewriter, function, rewriter.AddAxisSlice(x, axis, 0, half), upper, element);
    length = half;
  }
  for (ValueId leftover : leftovers) x = AddPlain(rewriter, function, x, leftover, element);
  return x;
}

// A pool needs a row for each lane. With more lanes than that it would be cut into parts, which cannot cascade.
bool IsHugeImage(const Lanes& lanes) { return lanes.inner == 1 && lanes.outer > target::kMaxAxis; }

// A pool works on `width` channels at once, so a long last axis is first reduced as that many lanes.
int64_t BestLaneCount(int64_t length, int64_t width) {
  const auto cycles = [&](int64_t lanes) {
    return std::max<int64_t>(4, length / lanes) * CeilDiv(lanes, width) +
           (lanes > 1 ? std::max<int64_t>(4, lanes) + 4 : 0);
  };
  int64_t best = 1;
  for (int64_t lanes = 2; lanes <= 64 && lanes < length; ++lanes) {
    if (length % lanes == 0 && cycles(lanes) < cycles(best)) best = lanes;
  }
  return best;
}

// The position of the first maximum.
ValueId ArgMaxByKeys(Rewriter& rewriter, const Draft& draft, const Lanes& lanes) {
  const DataType input = rewriter.element(draft.x());
  const int64_t axis = lanes.inner == 1 ? 3 : 2;
  const ValueId x = axis == 3 ? AsImage(rewriter, draft, lanes.length)
                              : rewriter.AddReshape(draft.x(), {1, lanes.outer, lanes.length, lanes.inner});
  // The low bits of a key count down, so that the first of equal values wins.
  Dims countdown(lanes.length);
  std::iota(countdown.rbegin(), countdown.rend(), 0);
  const auto maximum = [&](ValueId keys) {
    return rewriter.AddReduce(keys, {axis}, {Function::kMaxPool}, rewriter.element(keys));
  };
  if (SizeOf(input) == 1 && lanes.length <= kMaxByteKeys && axis == 3)
    return ArgMaxOfBytes(rewriter, x, lanes.length, maximum);
  ir::Type counts{kInt16, Dims(4, 1)};
  counts.shape[axis] = lanes.length;
  // -1 where x is not the maximum. An NPU that compares may wrap the difference of two int32.
  const ValueId below = rewriter.has().comparisons
                            ? AddPlain(rewriter, Function::kNotEqual, x, maximum(x), kInt16)
                            : AddPlain(rewriter, Function::kSub, x, maximum(x), kInt16, {.min = -1});
  const ValueId best = maximum(
      rewriter.AddBinary(below, rewriter.AddIntegers(counts, countdown), {Function::kAdd, {.left_shift = 15}}, kInt16));
  return AddPlain(rewriter, Function::kSub, lanes.length - 1, best, kInt16, {.min = 0, .max = lanes.length - 1});
}

Replacement ExpandArgMax(Rewriter& rewriter, const Draft& draft, const Lanes& lanes) {
  const ir::Reduce& op = *draft.As<ir::Reduce>();
  if (lanes.length > kMaxIndices) {
    return Unsupported("an arg-max over %d elements is too long; the most is %d", lanes.length, kMaxIndices);
  }
  ValueId index;
  if (lanes.length == 1) {
    index = FilledLike(rewriter, draft.x(), 0);
  } else if (rewriter.has().arg_max_pool && SizeOf(rewriter.element(draft.x())) <= 2 && !IsHugeImage(lanes)) {
    const ValueId x = rewriter.AddReshape(draft.x(), {1, lanes.outer, lanes.length, lanes.inner});
    return PoolOver(rewriter, x, {.function = op.function, .stage = op.stage}, 1, lanes.length, draft.type.element);
  } else {
    index = ArgMaxByKeys(rewriter, draft, lanes);
  }
  return rewriter.AddConvert(index, {.stage = op.stage}, draft.type.element);
}

// Brings the reduced axes together, behind the kept ones but before a kept last axis.
ValueId GatherReducedAxes(Rewriter& rewriter, const Draft& draft) {
  const Dims from = rewriter.shape(draft.x());
  const auto rank_of = [&](int64_t axis) {
    return from[axis] != draft.type.shape[axis] ? 1 : axis + 1 == from.size() ? 2 : 0;
  };
  Dims order(from.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return rank_of(a) < rank_of(b); });
  Dims shape;
  for (int64_t axis : order) shape.push_back(draft.type.shape[axis]);
  return rewriter.Add(draft.op, {rewriter.AddTranspose(draft.x(), order)}, {draft.type.element, shape});
}

// A sum that no pool can make needs a weight for each element of its window, so a long one goes row by row.
ValueId SumRowsFirst(Rewriter& rewriter, const Draft& draft, const Lanes& lanes) {
  constexpr int64_t kLongestRow = 4096;
  const ir::Reduce& op = *draft.As<ir::Reduce>();
  const bool pools = lanes.length <= target::kMaxAxis &&
                     (rewriter.has().sum_pool || draft.type.element == rewriter.element(draft.x()));
  if (lanes.length <= kLongestRow || pools || !AccumulatorRange(rewriter, draft).Fits(kInt32)) return kKeep;
  // Of the widths that divide the length, the nearest above a square's side needs the fewest weights and rows.
  auto width = static_cast<int64_t>(std::sqrt(static_cast<double>(lanes.length)));
  while (width <= kLongestRow && lanes.length % width != 0) ++width;
  if (width > kLongestRow) return kKeep;
  const int64_t rows = lanes.length / width;
  const ValueId x = rewriter.AddReshape(draft.x(), {1, lanes.outer * rows, width, lanes.inner});
  const ValueId sums = PoolOver(rewriter, x, {op.function, op.input_zero_point}, 1, width, kInt32);
  return rewriter.AddReduce(rewriter.AddReshape(sums, {1, lanes.outer, rows, lanes.inner}), {2},
                            {.function = op.function, .stage = op.stage}, draft.type.element);
}

// The result has the right elements, in any shape.
Replacement ReduceLanes(Rewriter& rewriter, const Draft& draft) {
  const ir::Reduce& op = *draft.As<ir::Reduce>();
  const Dims from = rewriter.shape(draft.x());
  const Dims& to = draft.type.shape;
  const DataType input = rewriter.element(draft.x());
  const DataType element = draft.type.element;
  const Lanes lanes = LanesOf(from, to);
  if (op.function == Function::kArgMaxPool) return ExpandArgMax(rewriter, draft, lanes);
  if (lanes.length == 1) return rewriter.AddConvert(draft.x(), {op.input_zero_point, op.stage}, element);
  if (input == kUint16) return rewriter.Add(op, {Cast(rewriter, draft.x(), kInt32)}, draft.type);
  if (!lanes.contiguous) return GatherReducedAxes(rewriter, draft);

  const bool sum = op.function == Function::kSumPool;
  if (sum && lanes.inner == 1) {
    const ValueId image = AsImage(rewriter, draft, lanes.length);
    return rewriter.AddPool(image, {Function::kDepthSum, {}, op.input_zero_point, op.stage}, element);
  }
  const Dims flat = {1, lanes.outer, lanes.length, lanes.inner};
  const Function pair = sum ? Function::kAdd : op.function == Function::kMaxPool ? Function::kMax : Function::kMin;
  if (input == kInt32 && (sum || !rewriter.has().int32_pools)) {
    const ValueId x = Cast(rewriter, rewriter.AddReshape(draft.x(), flat), kInt32, op.input_zero_point);
    return rewriter.AddConvert(ReduceByHalving(rewriter, x, 2, pair), {.stage = op.stage}, element);
  }
  if (IsHugeImage(lanes)) {
    const ValueId extreme = ReduceByHalving(rewriter, AsImage(rewriter, draft, lanes.length), 3, pair);
    return rewriter.AddConvert(extreme, {op.input_zero_point, op.stage}, element);
  }
  if (const ValueId total = sum ? SumRowsFirst(rewriter, draft, lanes) : kKeep; total.valid()) return total;
  // An image keeps its shape, and so its layout.
  if (from.size() == 4 && from[0] == 1 && from[3] == to[3] && from[3] > 1 &&
      from[1] / to[1] <= (element == input ? 256 : kMaxRowsOfWindow)) {
    return PoolOver(rewriter, draft.x(), op, from[1] / to[1], from[2] / to[2], element);
  }
  const int64_t count = lanes.inner == 1 ? BestLaneCount(lanes.length, rewriter.has().input_lanes) : 1;
  if (count == 1) return PoolOver(rewriter, rewriter.AddReshape(draft.x(), flat), op, 1, lanes.length, element);
  const ValueId rows = rewriter.AddReshape(draft.x(), {1, lanes.outer, lanes.length / count, count});
  const ValueId partial = PoolOver(rewriter, rows, {op.function}, 1, lanes.length / count, input);
  return PoolOver(rewriter, rewriter.AddReshape(partial, {1, lanes.outer, count, 1}), op, 1, count, element);
}

}  // namespace

Lanes LanesOf(const Dims& from, const Dims& to) {
  Lanes lanes;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != to[axis]) {
      lanes.contiguous &= lanes.inner == 1;
      lanes.length *= from[axis];
    } else {
      (lanes.length == 1 ? lanes.outer : lanes.inner) *= from[axis];
    }
  }
  return lanes;
}

ValueId AsImage(Rewriter& rewriter, const Draft& draft, int64_t length) {
  const Dims from = rewriter.shape(draft.x());
  const Dims& to = draft.type.shape;
  Dims pixels(to.begin(), std::mismatch(to.begin(), to.end(), from.begin()).first);
  pixels.push_back(length);
  return rewriter.AddReshape(draft.x(), ImageShape(pixels));
}

ValueId ArgMaxOfBytes(Rewriter& rewriter, ValueId image, int64_t key_count,
                      const std::function<ValueId(ValueId keys)>& maximum) {
  const int64_t depth = rewriter.shape(image)[3];
  const bool depthwise = key_count == depth;
  Filter filter = UniformFilter(key_count, 1, 1, depthwise ? 1 : depth, 0, {});
  for (int64_t key = 0; key < key_count; ++key) {
    // The low bits count down, so that the first of equal values wins. Further keys repeat the last.
    const int64_t channel = std::min(key, depth - 1);
    filter.values[depthwise ? key : key * depth + channel] = kMaxByteKeys;
    filter.biases[key] = depth - 1 - channel;
  }
  const ir::Conv keys{.depthwise = depthwise,
                      .input_zero_point = rewriter.element(image) == kUint8 ? 128 : 0,
                      .filter = Share(std::move(filter))};
  const ValueId best = maximum(rewriter.AddConv(image, keys, kInt16));
  return rewriter.Add(TableDraft(rewriter, LowPart(rewriter, best, kInt8), kInt8, [&](int64_t low) {
    return std::max<int64_t>(0, depth - 1 - (low & (kMaxByteKeys - 1)));
  }));
}

Replacement ExpandReduce(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Reduce>()) return kKeep;
  MARKEB_ASSIGN_OR_RETURN(const ValueId result, ReduceLanes(rewriter, draft));
  return rewriter.AddReshape(result, draft.type.shape);
}

}  // namespace markeb::passes
