#include "schedule/row_map.h"

#include <algorithm>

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

// `operand` is empty for the output.
Sweep MakeSweep(const packing::PackedGraph& graph, const packing::Kernel& kernel, const RowMap& map,
                std::optional<size_t> operand, Direction direction) {
  const packing::View& view = operand ? kernel.inputs[*operand].view : kernel.output();
  const packing::Storage& storage = graph.storage(view.storage);
  Sweep sweep{view.storage, std::vector<int32_t>(map.bands + 1, kNoRow), std::vector<int32_t>(map.bands + 1, 0)};
  for (int32_t band = 0; band < map.bands; ++band) {
    const Box result = packing::Stripe(kernel, RowsOfBands(kernel, map, {band, band + 1}, direction));
    const Box box = operand ? packing::Footprint(kernel, *operand, result).box : packing::StoredBox(kernel, result);
    Range rows = packing::StorageRows(storage, view, box);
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

Range RowsOfBands(const packing::Kernel& kernel, const RowMap& map, Range bands, Direction direction) {
  if (direction == Direction::kBottomUp) bands = {map.bands - bands.end, map.bands - bands.begin};
  return {bands.begin * map.band_rows, std::min(bands.end * map.band_rows, kernel.shape.h)};
}

const RowMap& RowMaps::Of(int kernel, Direction direction) {
  std::optional<RowMap>& map = maps_[2 * static_cast<size_t>(kernel) + static_cast<size_t>(direction)];
  if (!map) map = MakeRowMap(graph_, graph_.kernels[kernel], direction);
  return *map;
}

}  // namespace markeb::schedule
