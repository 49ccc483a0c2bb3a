#include "packing/footprint.h"

#include <algorithm>

namespace markeb::packing {
namespace {

// Also sets the axis's padding to what these outputs touch.
Range WindowReach(WindowAxis& axis, Upscale upscale, int64_t input_size, Range outputs) {
  const int64_t factor = upscale == Upscale::kNone ? 1 : 2;
  const int64_t first = outputs.begin * axis.stride - axis.pad_before;
  const int64_t end = (outputs.end - 1) * axis.stride - axis.pad_before + axis.Extent();
  // Reading starts at a stored element. An inserted zero before it is the same as padding.
  const int64_t first_read = RoundUp(std::max<int64_t>(first, 0), factor);
  const int64_t end_read = std::min(end, input_size * factor);
  axis.pad_before = first_read - first;
  axis.pad_after = end - end_read;
  return {first_read / factor, CeilDiv(end_read, factor)};
}

// Also moves the axis's offset to the first element read.
Range ResizeReach(ResizeAxis& axis, int64_t input_size, Range outputs) {
  const int64_t first = outputs.begin * axis.denominator + axis.offset;
  const int64_t last = (outputs.end - 1) * axis.denominator + axis.offset;
  const int64_t begin = std::clamp<int64_t>(FloorDiv(first, axis.numerator), 0, input_size - 1);
  axis.offset = first - begin * axis.numerator;
  return {begin, std::clamp(FloorDiv(last, axis.numerator) + 2, begin + 1, input_size)};
}

Range BroadcastReach(int64_t input_size, Range outputs) { return input_size == 1 ? Range{0, 1} : outputs; }

View Within(View view, const Box& box) {
  view.offset = view.OffsetOf(box.begin);
  view.shape = box.size;
  return view;
}

}  // namespace

Reach Footprint(const Kernel& kernel, size_t operand, const Box& result) {
  const Hwc& input = kernel.inputs[operand].view.shape;
  Reach reach{{{}, input}, kernel.window, kernel.resize_y, kernel.resize_x};
  if (kernel.engine != Engine::kNpu || (kernel.streamed && operand == 1)) return reach;

  Range rows{result.begin.h, result.begin.h + result.size.h};
  Range columns{result.begin.w, result.begin.w + result.size.w};
  Range channels{result.begin.c, result.begin.c + result.size.c};
  if (IsElementwise(kernel.function) || operand >= kernel.OwnInputCount()) {
    rows = BroadcastReach(input.h, rows);
    columns = BroadcastReach(input.w, columns);
    channels = BroadcastReach(input.c, channels);
  } else if (operand == 1) {
    // The second matrix has one column for each output channel.
    rows = {0, 1};
    columns = channels;
    channels = {0, input.c};
  } else if (IsResize(kernel.function)) {
    rows = ResizeReach(reach.resize_y, input.h, rows);
    columns = ResizeReach(reach.resize_x, input.w, columns);
  } else {
    rows = WindowReach(reach.window.y, kernel.window.upscale, input.h, rows);
    columns = WindowReach(reach.window.x, kernel.window.upscale, input.w, columns);
    if (MixesChannels(kernel.function)) channels = {0, input.c};
  }
  reach.box = {{rows.begin, columns.begin, channels.begin}, {rows.size(), columns.size(), channels.size()}};
  return reach;
}

Box StoredBox(const Kernel& kernel, const Box& result) {
  if (kernel.engine != Engine::kNpu) return {{}, kernel.output().shape};
  Box box{Stored(result.begin, kernel.order), Stored(result.size, kernel.order)};
  if (kernel.order == StoreOrder::kReverseH) box.begin.h = kernel.shape.h - box.begin.h - box.size.h;
  if (kernel.order == StoreOrder::kReverseW) box.begin.w = kernel.shape.w - box.begin.w - box.size.w;
  if (kernel.order == StoreOrder::kReverseC) box.begin.c = kernel.shape.c - box.begin.c - box.size.c;
  return box;
}

int64_t RowGranule(const Kernel& kernel) {
  const int64_t height = kernel.shape.h;
  const bool keeps_rows = kernel.order == StoreOrder::kHwc || kernel.order == StoreOrder::kHcw;
  if (kernel.engine != Engine::kNpu || !keeps_rows) return height;
  if (kernel.window.upscale == Upscale::kNone) return 1;
  // A stripe cannot start on the second copy of a row, nor read only inserted zeros.
  if (kernel.window.upscale == Upscale::kNearest && kernel.window.y.pad_before % 2 != 0) return height;
  const Box last = Stripe(kernel, {RoundDown(height - 1, 2), height});
  return Footprint(kernel, 0, last).box.size.h > 0 ? 2 : height;
}

bool IsPointwise(const Kernel& kernel, size_t operand) {
  if (kernel.engine != Engine::kNpu || kernel.order != StoreOrder::kHwc) return false;
  if (kernel.inputs[operand].view.shape != kernel.shape) return false;
  if (IsElementwise(kernel.function) || operand >= kernel.OwnInputCount()) return true;
  return IsPool(kernel.function) && !MixesChannels(kernel.function) && kernel.window == Window{};
}

bool GoesRowByRow(const PackedGraph& graph, const Kernel& kernel, const View& view, bool windowed) {
  if (kernel.engine != Engine::kNpu || RowGranule(kernel) != 1) return false;
  if (windowed && (kernel.window.y.taps > 1 || IsResize(kernel.function))) return false;
  const Storage& storage = graph.storage(view.storage);
  return StorageRows(storage, view, {{}, {1, view.shape.w, view.shape.c}}).size() == 1 &&
         (view.shape.h == 1 || view.stride_y % storage.RowBytes(Layout::kNhwc) == 0);
}

Range StorageRows(const Storage& storage, const View& view, const Box& box) {
  const int64_t row_bytes = storage.RowBytes(Layout::kNhwc);
  const Hwc last{box.begin.h + box.size.h - 1, box.begin.w + box.size.w - 1, box.begin.c + box.size.c - 1};
  return {view.OffsetOf(box.begin) / row_bytes, CeilDiv(view.OffsetOf(last) + SizeOf(view.type), row_bytes)};
}

Kernel Restricted(const Kernel& kernel, const Box& result) {
  Kernel part = kernel;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Reach reach = Footprint(kernel, i, result);
    part.inputs[i].view = Within(kernel.inputs[i].view, reach.box);
    if (i > 0) continue;
    part.window = reach.window;
    part.resize_y = reach.resize_y;
    part.resize_x = reach.resize_x;
  }
  part.outputs = {Within(kernel.output(), StoredBox(kernel, result))};
  part.shape = result.size;
  part.first_channel += result.begin.c;
  return part;
}

}  // namespace markeb::packing
