#include "packing/bands.h"

#include <algorithm>

#include "packing/footprint.h"

namespace markeb::packing {
namespace {

const Operand* OperandIn(const Kernel& kernel, StorageId storage) {
  const auto found = std::ranges::find_if(
      kernel.inputs, [&](const Operand& input) { return !input.scalar && input.view.storage == storage; });
  return found == kernel.inputs.end() ? nullptr : &*found;
}

}  // namespace

Range ImageRows(const PackedGraph& graph, const BandedInput& banded, Range result_rows) {
  const Kernel& kernel = graph.kernels[banded.reader];
  Range rows{INT64_MAX, 0};
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    const Operand& input = kernel.inputs[operand];
    if (input.scalar || input.view.storage != banded.storage) continue;
    const Range own = StorageRows(graph.storage(banded.storage), input.view,
                                  Footprint(kernel, operand, Stripe(kernel, result_rows)).box);
    rows = {std::min(rows.begin, own.begin), std::max(rows.end, own.end)};
  }
  return rows;
}

std::optional<BandedInput> FindBandReader(const PackedGraph& graph, StorageId image, int64_t band_rows) {
  const auto reads = [&](const Kernel& kernel) { return OperandIn(kernel, image) != nullptr; };
  if (std::ranges::count_if(graph.kernels, reads) != 1 || std::ranges::count(graph.outputs, image) > 0)
    return std::nullopt;
  const auto reader = std::ranges::find_if(graph.kernels, reads);
  BandedInput banded{image, reader - graph.kernels.begin(), band_rows};
  const int64_t granule = RowGranule(*reader);
  for (int64_t row = 0; row < reader->shape.h; row += granule) {
    const Range rows = ImageRows(graph, banded, {row, std::min(row + granule, reader->shape.h)});
    banded.kept_rows = std::max(banded.kept_rows, RoundDown(rows.end - 1, band_rows) - rows.begin);
  }
  if (banded.kept_rows + band_rows >= graph.storage(image).shape.h) return std::nullopt;
  return banded;
}

std::optional<int64_t> PixelBytesOfReaders(const PackedGraph& graph, StorageId image) {
  for (const Kernel& kernel : graph.kernels) {
    const Operand* input = OperandIn(kernel, image);
    if (input == nullptr) continue;
    const int64_t bytes = input->view.stride_x;
    if (input->view.shape.w > 1 && graph.storage(image).RowBytes(Layout::kNhwc) % bytes == 0) return bytes;
  }
  return std::nullopt;
}

}  // namespace markeb::packing
