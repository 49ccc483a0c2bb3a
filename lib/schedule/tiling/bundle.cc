#include "schedule/tiling/bundle.h"

#include <algorithm>

#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

bool HasSeparableResult(const packing::Kernel& kernel) {
  return kernel.engine == packing::Engine::kNpu && kernel.order == StoreOrder::kHwc &&
         kernel.window.upscale == Upscale::kNone && !IsResize(kernel.function) && kernel.function != Function::kMatMul;
}

// Whether the kernel at `time` is the only reader of all that the one before it writes, channel for channel.
bool JoinsPrevious(const Liveness& liveness, Time time) {
  if (liveness.EarliestInCascade(time) == time) return false;
  if (liveness.graph.ReadsBands(time) || liveness.graph.ReadsBands(time - 1)) return false;
  const packing::Kernel& reader = liveness.graph.kernels[time];
  const packing::Kernel& writer = liveness.graph.kernels[time - 1];
  if (!HasSeparableResult(reader) || !HasSeparableResult(writer) || MixesChannels(reader.function)) return false;
  const packing::View& between = writer.output();
  const packing::Storage& storage = liveness.graph.storage(between.storage);
  return reader.inputs[0].view == between && liveness.Of(between.storage).uses == 2 && storage.bricks_allowed &&
         storage.shape == between.shape && reader.shape.c == between.shape.c;
}

}  // namespace

Bundle BundleEndingAt(const Liveness& liveness, Time last, const Slide& slide) {
  const packing::PackedGraph& graph = liveness.graph;
  const int64_t depth = graph.kernels[last].shape.c;
  const Bundle alone{{last, last + 1}, depth};
  const std::optional<int64_t>& split_above_bytes = slide.split_above_bytes;
  if (!split_above_bytes || depth == kBrickDepth) return alone;
  const auto row_bytes = [&](Time time) {
    const packing::View& view = graph.kernels[time].inputs[0].view;
    return view.shape.w * RoundUp(view.shape.c, kBrickDepth) * SizeOf(view.type);
  };
  Time first = last;
  int64_t window_bytes = 0;
  bool shares_rows = false;
  for (; last - first + 1 < tuning::kLongestBundle && JoinsPrevious(liveness, first); --first) {
    const WindowAxis& rows = graph.kernels[first].window.y;
    if (rows.Extent() > 1) window_bytes = std::max(window_bytes, rows.Extent() * row_bytes(first));
    shares_rows |= rows.Extent() > rows.stride && graph.kernels[first].shape.h > 1;
  }
  if (window_bytes <= *split_above_bytes) return alone;

  const int64_t most = std::max(kBrickDepth, RoundDown(depth * *split_above_bytes / window_bytes, kBrickDepth));
  const int64_t channels = std::min(depth, RoundUp(CeilDiv(depth, CeilDiv(depth, most)), kBrickDepth));
  // The shared rows are now kept of the bundle's input instead.
  const int64_t kept_bytes = shares_rows && first != slide.start ? row_bytes(first) : 0;
  const int64_t group_bytes = row_bytes(first + 1) / RoundUp(depth, kBrickDepth) * channels;
  const bool saves = kept_bytes + group_bytes < row_bytes(first + 1) && (channels < depth || shares_rows);
  return saves ? Bundle{{first, last + 1}, channels} : alone;
}

}  // namespace markeb::schedule
