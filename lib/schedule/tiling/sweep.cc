#include "schedule/tiling/sweep.h"

#include <algorithm>

#include "cost/envelope.h"
#include "packing/footprint.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

// A tile may start only at a multiple of this many lines.
int64_t Granule(const packing::Kernel& kernel, Axis axis) {
  if (axis == Axis::kRows) return packing::RowGranule(kernel);
  if (kernel.order != StoreOrder::kHwc || kernel.window.upscale != Upscale::kNone) return Along(kernel.shape, axis);
  return axis == Axis::kColumns ? 1 : kBrickDepth;
}

// How many lines of an input go by for each line of the result.
double InputRatio(const packing::Kernel& kernel, size_t operand, Axis axis) {
  if (axis == Axis::kChannels) return operand == 0 && MixesChannels(kernel.function) ? 0 : 1;
  if (operand > 0 || IsElementwise(kernel.function)) return 1;
  const ResizeAxis& resize = axis == Axis::kRows ? kernel.resize_y : kernel.resize_x;
  if (IsResize(kernel.function)) return static_cast<double>(resize.denominator) / static_cast<double>(resize.numerator);
  const WindowAxis& window = axis == Axis::kRows ? kernel.window.y : kernel.window.x;
  return static_cast<double>(window.stride) / (kernel.window.upscale == Upscale::kNone ? 1 : 2);
}

// `operand` is empty for the output, here and below.
const packing::View& ViewOf(const packing::Kernel& kernel, std::optional<size_t> operand) {
  return operand ? kernel.inputs[*operand].view : kernel.output();
}

int64_t LineBytes(const packing::Storage& storage, Axis axis) {
  const Hwc strides{storage.RowBytes(Layout::kNhwc), storage.shape.c * storage.element_bytes, storage.element_bytes};
  return Along(strides, axis);
}

// The lines of the operand's storage that a box of the result touches.
Range TouchedLines(const packing::PackedGraph& graph, const packing::Kernel& kernel, std::optional<size_t> operand,
                   const Box& result, Axis axis) {
  const packing::View& view = ViewOf(kernel, operand);
  const packing::Storage& storage = graph.storage(view.storage);
  const Box box = operand ? packing::Footprint(kernel, *operand, result).box : packing::StoredBox(kernel, result);
  if (axis == Axis::kRows) return packing::StorageRows(storage, view, box);
  // Columns and channels come round again after `period` bytes. A view that runs past that may touch any of them.
  const int64_t line_bytes = LineBytes(storage, axis);
  const int64_t period = line_bytes * Along(storage.shape, axis);
  const packing::View folded{{}, view.type, {}, view.offset % period, view.stride_y % period, view.stride_x % period};
  const auto end_of = [&](const Box& part) {
    return folded.OffsetOf(
        {part.begin.h + part.size.h - 1, part.begin.w + part.size.w - 1, part.begin.c + part.size.c});
  };
  if (end_of({{}, view.shape}) > period) return {0, Along(storage.shape, axis)};
  return {folded.OffsetOf(box.begin) / line_bytes, CeilDiv(end_of(box), line_bytes)};
}

OperandSweep SweepOperand(const packing::PackedGraph& graph, const packing::Kernel& kernel, const Sweep& sweep,
                          std::optional<size_t> operand) {
  const packing::View& view = ViewOf(kernel, operand);
  const packing::Storage& storage = graph.storage(view.storage);
  const int64_t extent = Along(storage.shape, sweep.axis);
  OperandSweep result{view.storage, std::vector(sweep.bands + 1, kNoLine), std::vector<int32_t>(sweep.bands + 1)};
  for (int32_t band = 0; band < sweep.bands; ++band) {
    Range lines = TouchedLines(graph, kernel, operand, sweep.BoxOf(kernel.shape, {band, band + 1}), sweep.axis);
    if (sweep.direction == Direction::kBackward) lines = {extent - lines.end, extent - lines.begin};
    result.pending_from[band] = static_cast<int32_t>(lines.begin);
    result.touched_to[band + 1] = static_cast<int32_t>(lines.end);
  }
  if (sweep.bands > 1 && Along(view.shape, sweep.axis) > 1) {
    const Hwc strides{view.stride_y, view.stride_x, SizeOf(view.type)};
    result.lines_per_band = (operand ? InputRatio(kernel, *operand, sweep.axis) : 1) *
                            static_cast<double>(sweep.band_lines * Along(strides, sweep.axis)) /
                            static_cast<double>(LineBytes(storage, sweep.axis));
  }
  return result;
}

Sweep MakeSweep(const packing::PackedGraph& graph, const packing::Kernel& kernel, Axis axis, Direction direction) {
  Sweep sweep{axis, direction};
  sweep.band_lines = RoundUp(CeilDiv(Along(kernel.shape, axis), tuning::kMostBands), Granule(kernel, axis));
  sweep.bands = static_cast<int32_t>(CeilDiv(Along(kernel.shape, axis), sweep.band_lines));
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    const packing::Operand& input = kernel.inputs[operand];
    if (input.scalar || graph.storage(input.view.storage).role == packing::Role::kConstant) continue;
    sweep.reads.push_back(SweepOperand(graph, kernel, sweep, operand));
  }
  sweep.write = SweepOperand(graph, kernel, sweep, std::nullopt);
  const std::vector<int32_t>& pending = sweep.write.pending_from;
  for (int32_t band = 0; band < sweep.bands; ++band)
    sweep.bands_to_complete.resize(pending[band] - pending[0] + 1, band);
  return sweep;
}

}  // namespace

Box Sweep::BoxOf(const Hwc& shape, Range some_bands) const {
  if (direction == Direction::kBackward) some_bands = {bands - some_bands.end, bands - some_bands.begin};
  const int64_t end = std::min(some_bands.end * band_lines, Along(shape, axis));
  return Narrowed({{}, shape}, axis, {some_bands.begin * band_lines, end});
}

bool MayWrap(const packing::Kernel& kernel, std::optional<size_t> operand) {
  if (operand) return *operand == 0 && cost::MayWrapInput(kernel.function);
  return kernel.links.empty() && cost::MayWrapOutput(kernel.function);
}

Sweeps::Sweeps(const packing::PackedGraph& graph)
    : graph_(graph),
      sweeps_(2 * std::size(kAxes) * graph.kernels.size()),
      unwrapped_(graph.storages.size()),
      ring_rows_(graph.storages.size()),
      row_by_row_(graph.storages.size(), true) {
  for (const packing::Kernel& kernel : graph.kernels) {
    for (const packing::View& output : kernel.outputs) {
      if (!packing::GoesRowByRow(graph, kernel, output, /*windowed=*/false)) row_by_row_[output.storage.index] = false;
    }
    for (const packing::Operand& input : kernel.inputs) {
      if (!input.scalar && !packing::GoesRowByRow(graph, kernel, input.view, &input == kernel.inputs.data()))
        row_by_row_[input.view.storage.index] = false;
    }
    if (kernel.engine != packing::Engine::kNpu) continue;
    const bool cuts_anywhere = packing::RowGranule(kernel) == 1;
    const bool reads_one_row = kernel.window.y.taps == 1 && !IsResize(kernel.function);
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      if (kernel.inputs[operand].scalar || MayWrap(kernel, operand)) continue;
      if (cuts_anywhere && (operand > 0 || reads_one_row)) continue;
      unwrapped_[kernel.inputs[operand].view.storage.index].push_back({&kernel, operand});
    }
    if (!cuts_anywhere && !MayWrap(kernel, std::nullopt))
      unwrapped_[kernel.output().storage.index].push_back({&kernel});
  }
}

// Indexed by the rows that are needed.
std::vector<int32_t> Sweeps::MakeRingRows(packing::StorageId storage) const {
  const int64_t height = graph_.storage(storage).shape.h;
  // For each row, whether some operation needs it and the row above in one tile.
  std::vector<bool> joined(height);
  for (const auto& [kernel, operand] : unwrapped_[storage.index]) {
    const int64_t granule = packing::RowGranule(*kernel);
    int64_t marked = 0;
    for (int64_t row = 0; row < kernel->shape.h; row += granule) {
      const Box stripe = packing::Stripe(*kernel, {row, std::min(row + granule, kernel->shape.h)});
      const Range rows = TouchedLines(graph_, *kernel, operand, stripe, Axis::kRows);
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

int64_t Sweeps::RingRows(packing::StorageId storage, int64_t rows) {
  if (unwrapped_[storage.index].empty()) return rows;
  std::vector<int32_t>& least = ring_rows_[storage.index];
  if (least.empty()) least = MakeRingRows(storage);
  return rows < std::ssize(least) ? least[rows] : rows;
}

const Sweep& Sweeps::Of(KernelId kernel, Axis axis, Direction direction) {
  const size_t table = std::size(kAxes) * kernel.index + static_cast<size_t>(axis);
  std::unique_ptr<Sweep>& sweep = sweeps_[2 * table + static_cast<size_t>(direction)];
  if (!sweep) sweep = std::make_unique<Sweep>(MakeSweep(graph_, graph_.kernels[kernel.index], axis, direction));
  return *sweep;
}

}  // namespace markeb::schedule
