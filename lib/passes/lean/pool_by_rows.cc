//   sum of [1,64,64,C]   becomes   sums of 32 pairs of rows, [1,32,1,C] in int32, and then the sum of those
#include <cmath>

#include "passes/idioms.h"
#include "passes/lean/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {

Replacement PoolByRows(Rewriter& rewriter, const Draft& draft) {
  const auto* pool = draft.As<ir::Pool>();
  if (pool == nullptr) return kKeep;
  const bool sums = pool->function == Function::kSumPool;
  const ir::Type input = rewriter.type(draft.x());
  const Dims& shape = input.shape;
  const Window all{.y = {.taps = shape[1]}, .x = {.taps = shape[2]}};
  if ((!sums && pool->function != Function::kMaxPool) || pool->window != all || shape[0] > 1 ||
      SizeOf(input.element) > 2 || input.element == kUint16)
    return kKeep;

  // The pixels in hand and the partial results take about as much memory as each other.
  const DataType element = sums ? kInt32 : input.element;
  const int64_t growth = SizeOf(element) / SizeOf(input.element);
  const int64_t pixels = shape[1] * shape[2];
  const int64_t row = shape[1] > 1 ? shape[2] : 1;
  const int64_t width =
      std::max(row, RoundDown(static_cast<int64_t>(std::sqrt(static_cast<double>(growth * pixels))), row));
  const int64_t rows = pixels / width;
  const bool halves = 2 * (width + growth * (rows + 1)) <= pixels;
  if (!halves || !AccumulatorRange(rewriter, draft).Fits(kInt32) || !rewriter.PrefersLean(input.SizeBytes()))
    return kKeep;

  const ValueId list = rewriter.AddReshape(draft.x(), {1, pixels, 1, shape[3]});
  const auto reduce = [&](int64_t first, int64_t count, int64_t length) {
    const ValueId x =
        rewriter.AddReshape(rewriter.AddAxisSlice(list, 1, first, count * length), {1, count, length, shape[3]});
    return rewriter.AddPool(x, {pool->function, {.x = {.taps = length}}, sums ? pool->input_zero_point : 0}, element);
  };
  // The rest comes first, so that the kernel with many rows is the last, and sets the cascade's pace.
  std::vector<ValueId> parts;
  if (rows * width < pixels) parts.push_back(reduce(rows * width, 1, pixels - rows * width));
  parts.push_back(reduce(0, rows, width));
  return rewriter.AddReduce(rewriter.AddConcat(std::move(parts), 1), {1},
                            {pool->function, sums ? 0 : pool->input_zero_point, pool->stage}, draft.type.element);
}

}  // namespace markeb::passes
