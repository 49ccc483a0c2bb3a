#include "schedule/row_map.h"

#include <algorithm>

#include "cost/envelope.h"
#include "packing/footprint.h"

namespace markeb::schedule {
namespace {

// Bounds the commands of a very tall map, and the time to plan it.
constexpr int64_t kMostBands = 256;

// Result rows to input rows.
double RowRatio(const packing::Kernel& kernel, size_t operand) {
  if (operand > 0 || IsElementwise(kernel.function)) return 1;
  if (IsResize(kernel.function)) {
    return static_cast<double>(kernel.resize_y.denominator) / static_cast<double>(kernel.resize_y.numerator);
  }
  return static_cast<double>(kernel.window.y.stride) / (kernel.window.upscale == Upscale::kNone ? 1 : 2);
}

// `operand` is empty for the output, here and below.
const packing::View& ViewOf(const packing::Kernel& kernel, std::optional<size_t> operand) {
  return operand ? kernel.inputs[*operand].view : kernel.output();
}

// The rows of the operand's storage that the result's `rows` touch.
Range TouchedRows(const packing::PackedGraph& graph, const packing::Kernel& kernel, std::optional<size_t> operand,
                  Range rows) {
  const packing::View& view = ViewOf(kernel, operand);
  const Box result = packing::Stripe(kernel, rows);
  const Box box = operand ? packing::Footprint(kernel, *operand, result).box : packing::StoredBox(kernel, result);
  return packing::StorageRows(graph.storage(view.storage), view, box);
}

Sweep MakeSweep(const packing::PackedGraph& graph, const packing::Kernel& kernel, const RowMap& map,
                std::optional<size_t> operand, Direction direction) {
  const packing::View& view = ViewOf(kernel, operand);
  const packing::Storage& storage = graph.storage(view.storage);
  Sweep sweep{view.storage, std::vector<int32_t>(map.bands + 1, kNoRow), std::vector<int32_t>(map.bands + 1, 0)};
  for (int32_t band = 0; band < map.bands; ++band) {
    Range rows = TouchedRows(graph, kernel, operand, RowsOfBands(kernel, map, {band, band + 1}, direction));
    if (direction == Direction::kBottomUp) rows = {storage.shape.h - rows.end, storage.shape.h - rows.begin};
    sweep.pending_from[band] = static_cast<int32_t>(rows.begin);
    sweep.touched_to[band + 1] = static_cast<int32_t>(rows.end);
  }
  if (map.bands > 1 && view.shape.h > 1) {
    sweep.rows_per_band = (operand ? RowRatio(kernel, *operand) : 1) *
                          static_cast<double>(map.band_rows * view.stride_y) /
                          static_cast<double>(storage.RowBytes(Layout::kNhwc));
  }
  return sweep;
}

RowMap MakeRowMap(const packing::PackedGraph& graph, const packing::Kernel& kernel, Direction direction) {
  RowMap map;
  map.band_rows = RoundUp(CeilDiv(kernel.shape.h, kMostBands), packing::RowGranule(kernel));
  map.bands = static_cast<int32_t>(CeilDiv(kernel.shape.h, map.band_rows));
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    const packing::Operand& input = kernel.inputs[operand];
    if (input.scalar || graph.storage(input.view.storage).role == packing::Role::kConstant) continue;
    map.reads.push_back(MakeSweep(graph, kernel, map, operand, direction));
  }
  map.write = MakeSweep(graph, kernel, map, std::nullopt, direction);
  const std::vector<int32_t>& pending = map.write.pending_from;
  for (int32_t band = 0; band < map.bands; ++band) map.bands_to_complete.resize(pending[band] - pending[0] + 1, band);
  return map;
}

}  // namespace

bool MayWrap(const packing::Kernel& kernel, std::optional<size_t> operand) {
  if (operand) return *operand == 0 && cost::MayWrapInput(kernel.function);
  return kernel.links.empty() && cost::MayWrapOutput(kernel.function);
}

Range RowsOfBands(const packing::Kernel& kernel, const RowMap& map, Range bands, Direction direction) {
  if (direction == Direction::kBottomUp) bands = {map.bands - bands.end, map.bands - bands.begin};
  return {bands.begin * map.band_rows, std::min(bands.end * map.band_rows, kernel.shape.h)};
}

RowMaps::RowMaps(const packing::PackedGraph& graph)
    : graph_(graph),
      maps_(2 * graph.kernels.size()),
      unwrapped_(graph.storages.size()),
      ring_rows_(graph.storages.size()) {
  for (int index = 0; index < std::ssize(graph.kernels); ++index) {
    const packing::Kernel& kernel = graph.kernels[index];
    if (kernel.engine != packing::Engine::kNpu) continue;
    const bool cuts_anywhere = packing::RowGranule(kernel) == 1;
    const bool reads_one_row = kernel.window.y.taps == 1 && !IsResize(kernel.function);
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      if (kernel.inputs[operand].scalar || MayWrap(kernel, operand)) continue;
      if (cuts_anywhere && (operand > 0 || reads_one_row)) continue;
      unwrapped_[kernel.inputs[operand].view.storage.index].push_back({index, operand});
    }
    if (!cuts_anywhere && !MayWrap(kernel, std::nullopt)) unwrapped_[kernel.output().storage.index].push_back({index});
  }
}

// Indexed by the rows that are needed.
std::vector<int32_t> RowMaps::MakeRingRows(packing::StorageId storage) const {
  const int64_t height = graph_.storage(storage).shape.h;
  // For each row, whether some operation needs it and the row above in one tile.
  std::vector<bool> joined(height);
  for (const auto& [index, operand] : unwrapped_[storage.index]) {
    const packing::Kernel& kernel = graph_.kernels[index];
    const int64_t granule = packing::RowGranule(kernel);
    int64_t marked = 0;
    for (int64_t row = 0; row < kernel.shape.h; row += granule) {
      const Range rows = TouchedRows(graph_, kernel, operand, {row, std::min(row + granule, kernel.shape.h)});
      for (marked = std::max(marked, rows.begin + 1); marked < rows.end; ++marked) joined[marked] = true;
    }
  }
  std::vector<int32_t> least(height + 1, static_cast<int32_t>(height));
  for (int64_t rows = height - 1; rows > 0; --rows) {
    int64_t wrap = rows;
    while (wrap < height && !joined[wrap]) wrap += rows;
    least[rows] = wrap < height ? least[rows + 1] : static_cast<int32_t>(rows);
  }
  return least;
}

int64_t RowMaps::RingRows(packing::StorageId storage, int64_t rows) {
  if (unwrapped_[storage.index].empty()) return rows;
  std::vector<int32_t>& least = ring_rows_[storage.index];
  if (least.empty()) least = MakeRingRows(storage);
  return rows < std::ssize(least) ? least[rows] : rows;
}

const RowMap& RowMaps::Of(int kernel, Direction direction) {
  std::optional<RowMap>& map = maps_[2 * static_cast<size_t>(kernel) + static_cast<size_t>(direction)];
  if (!map) map = MakeRowMap(graph_, graph_.kernels[kernel], direction);
  return *map;
}

}  // namespace markeb::schedule
