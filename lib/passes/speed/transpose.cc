// Without permuted stores the last axis is transposed one element at a time, and a burst of one byte takes as long as
// a full one. A convolution with one-hot weights turns several rows into the channels of one, and writes them at once.
#include <algorithm>
#include <map>
#include <optional>

#include "passes/idioms.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

struct Matrices {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

// Empty unless the permutation only exchanges two runs of axes at the end.
std::optional<Matrices> AsMatrices(const Dims& shape, const Dims& permutation) {
  Dims order;
  std::copy_if(permutation.begin(), permutation.end(), std::back_inserter(order),
               [&](int64_t axis) { return shape[axis] > 1; });
  Dims sorted = order;
  std::sort(sorted.begin(), sorted.end());
  const auto moved = std::mismatch(order.begin(), order.end(), sorted.begin()).first;
  const auto rows = std::is_sorted_until(moved, order.end());
  if (rows == order.end() || !std::is_sorted(rows, order.end()) || order.back() > *moved) return std::nullopt;
  Matrices matrices;
  for (auto axis = order.begin(); axis != order.end(); ++axis) {
    (axis < moved ? matrices.count : (axis < rows ? matrices.columns : matrices.rows)) *= shape[*axis];
  }
  return matrices;
}

ir::Conv RowsToChannels(int64_t rows) {
  Filter filter = UniformFilter(rows, rows, 1, 1, 0, {});
  for (int64_t row = 0; row < rows; ++row) filter.values[row * rows + row] = 1;
  return {.window = {.y = {.taps = rows}}, .filter = Share(std::move(filter))};
}

}  // namespace

template <int64_t kRowsAtOnce>
Replacement TransposeByConvolution(Rewriter& rewriter, const Draft& draft) {
  const auto* transpose = draft.As<ir::Transpose>();
  const DataType element = draft.type.element;
  if (transpose == nullptr || (SizeOf(element) != 1 && element != kInt16)) return kKeep;
  const std::optional<Matrices> matrices = AsMatrices(rewriter.shape(draft.x()), transpose->permutation);
  if (!matrices || matrices->columns > target::kMaxAxis ||
      matrices->count * CeilDiv(matrices->rows, kRowsAtOnce) > kMaxPieces) {
    return kKeep;
  }
  // Its operations are one row high, so no cascade can pass through them.
  if (rewriter.PrefersLean(draft.type.SizeBytes())) return kKeep;

  const auto [count, rows, columns] = *matrices;
  const ValueId image = rewriter.AddReshape(draft.x(), {1, count * rows, columns, 1});
  std::map<int64_t, ir::Conv> convs;  // By their rows, so that the weights are stored once.
  ir::Concat concat;
  std::vector<ValueId> pieces;
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
      const int64_t height = std::min(kRowsAtOnce, rows - row);
      if (!convs.contains(height)) convs[height] = RowsToChannels(height);
      const ValueId band = rewriter.AddAxisSlice(image, 1, matrix * rows + row, height);
      pieces.push_back(rewriter.AddConv(band, convs[height], element));
      concat.places.push_back({{0, matrix, 0, row}, {1, 1, 1, 1}});
    }
  }
  const ir::Type type = {element, {1, count, columns, rows}};
  const ValueId joined = pieces.size() == 1 ? pieces[0] : rewriter.Add(std::move(concat), std::move(pieces), type);
  return rewriter.AddReshape(joined, draft.type.shape);
}

template Replacement TransposeByConvolution<8>(Rewriter&, const Draft&);
template Replacement TransposeByConvolution<16>(Rewriter&, const Draft&);

}  // namespace markeb::passes
