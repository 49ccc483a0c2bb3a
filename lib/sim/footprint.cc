#include "sim/footprint.h"

#include <algorithm>
#include <numeric>

#include "support/math.h"

namespace markeb::sim {
namespace {

Range Common(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

// The indices i for which [start + i * stride, + size) meets `range`.
Range IndicesMeeting(int64_t start, const Repeat& repeat, int64_t size, Range range) {
  if (repeat.count == 1 || repeat.stride == 0) return {0, range.Meets({start, start + size}) ? 1 : 0};
  return Common({0, repeat.count},
                {FloorDiv(range.begin - start - size, repeat.stride) + 1, CeilDiv(range.end - start, repeat.stride)});
}

bool MeetsRange(const Lattice& lattice, Range range, StepBudget& budget) {
  const Range rows = IndicesMeeting(lattice.start, lattice.outer, lattice.row_bytes(), range);
  for (int64_t row = rows.begin; row < rows.end && budget.Spend(4); ++row) {
    const int64_t start = lattice.start + row * lattice.outer.stride;
    if (!IndicesMeeting(start, lattice.inner, lattice.run_bytes, range).empty()) return true;
  }
  return false;
}

// Settles, without a loop, the common case of different channels of one tensor.
bool InterleaveApart(const Lattice& a, const Lattice& b) {
  const int64_t period = std::gcd(std::gcd(a.inner.stride, a.outer.stride), std::gcd(b.inner.stride, b.outer.stride));
  if (period == 0) return false;
  const int64_t distance = b.start - a.start - RoundDown(b.start - a.start, period);
  return distance >= a.run_bytes && distance + b.run_bytes <= period;
}

bool LatticesMeet(const Lattice& first, const Lattice& second, StepBudget& budget) {
  if (first.region != second.region || first.run_bytes == 0 || second.run_bytes == 0) return false;
  if (!first.extent().Meets(second.extent()) || InterleaveApart(first, second)) return false;
  const Lattice& few = first.runs() <= second.runs() ? first : second;
  const Lattice& many = first.runs() <= second.runs() ? second : first;
  const Range extent = many.extent();
  const Range rows = IndicesMeeting(few.start, few.outer, few.row_bytes(), extent);
  for (int64_t row = rows.begin; row < rows.end && budget.Spend(4); ++row) {
    const int64_t row_start = few.start + row * few.outer.stride;
    if (!MeetsRange(many, {row_start, row_start + few.row_bytes()}, budget)) continue;
    const Range runs = IndicesMeeting(row_start, few.inner, few.run_bytes, extent);
    for (int64_t run = runs.begin; run < runs.end && budget.Spend(4); ++run) {
      const int64_t start = row_start + run * few.inner.stride;
      if (MeetsRange(many, {start, start + few.run_bytes}, budget)) return true;
    }
  }
  return false;
}

bool LatticeOverlapsItself(const Lattice& lattice, StepBudget& budget) {
  if (lattice.inner.count > 1 && lattice.inner.stride < lattice.run_bytes) return true;
  if (lattice.outer.count == 1 || lattice.outer.stride >= lattice.row_bytes()) return false;
  // If any two rows meet, the first meets one.
  Lattice first = lattice;
  first.outer = {};
  Lattice rest = lattice;
  rest.start += rest.outer.stride;
  --rest.outer.count;
  return LatticesMeet(first, rest, budget);
}

void AddBricks(const FeatureMap& map, int64_t start, Repeat rows, int64_t width, Range channels, Footprint& footprint) {
  const int64_t size = SizeOf(map.type);
  while (!channels.empty()) {
    const int64_t lane = channels.begin % kBrickDepth;
    const int64_t at = start + channels.begin / kBrickDepth * map.stride_c + lane * size;
    const int64_t bricks = lane == 0 ? channels.size() / kBrickDepth : 0;
    if (bricks > 0) {
      footprint.push_back(Lattice::Of(map.region, at, width * map.stride_x, {bricks, map.stride_c}, rows));
      channels.begin += bricks * kBrickDepth;
    } else {
      const int64_t lanes = std::min(kBrickDepth - lane, channels.size());
      footprint.push_back(Lattice::Of(map.region, at, lanes * size, {width, map.stride_x}, rows));
      channels.begin += lanes;
    }
  }
}

Range WindowInput(const WindowAxis& axis, Upscale upscale, Range outputs, int64_t size) {
  const Range range = {outputs.begin * axis.stride - axis.pad_before,
                       (outputs.end - 1) * axis.stride - axis.pad_before + axis.Extent()};
  return Common({0, size}, upscale == Upscale::kNone ? range : Range{FloorDiv(range.begin, 2), CeilDiv(range.end, 2)});
}

Range ResizeInput(const ResizeAxis& axis, Range outputs, int64_t size) {
  const auto before = [&](int64_t output) { return FloorDiv(output * axis.denominator + axis.offset, axis.numerator); };
  return Common({0, size}, {before(outputs.begin), before(outputs.end - 1) + 2});
}

Box BoxOf(Range rows, Range columns, Range channels) {
  const auto size = [](Range range) { return std::max<int64_t>(range.size(), 0); };
  return {{rows.begin, columns.begin, channels.begin}, {size(rows), size(columns), size(channels)}};
}

}  // namespace

Lattice Lattice::Of(int region, int64_t start, int64_t run_bytes, Repeat a, Repeat b) {
  for (Repeat* repeat : {&a, &b}) {
    if (repeat->count == 1) repeat->stride = 0;
    if (repeat->stride < 0) {
      start += (repeat->count - 1) * repeat->stride;
      repeat->stride = -repeat->stride;
    }
  }
  if (a.count == 1 || (b.count > 1 && b.stride < a.stride)) std::swap(a, b);
  if (b.count > 1 && b.stride == a.count * a.stride) {
    a.count *= b.count;
    b = {};
  }
  if (a.count > 1 && a.stride == run_bytes) {
    run_bytes *= a.count;
    a = b;
    b = {};
  }
  return {region, start, run_bytes, a, b};
}

void AddFootprint(const FeatureMap& map, const Box& box, Lanes lanes, Footprint& footprint) {
  if (!map.in_memory() || box.size.c == 0) return;
  for (const Tile& tile : std::span(map.tiles).first(map.tile_count)) {
    const Range rows = Common(tile.rows, {box.begin.h, box.begin.h + box.size.h});
    const Range columns = Common(tile.columns, {box.begin.w, box.begin.w + box.size.w});
    if (rows.empty() || columns.empty()) continue;
    const int64_t start =
        tile.base + (rows.begin - tile.rows.begin) * map.stride_y + (columns.begin - tile.columns.begin) * map.stride_x;
    const Repeat down = {rows.size(), map.stride_y};
    if (map.layout == Layout::kNhwc) {
      const int64_t size = SizeOf(map.type);
      footprint.push_back(
          Lattice::Of(map.region, start + box.begin.c * size, box.size.c * size, {columns.size(), map.stride_x}, down));
      continue;
    }
    Range channels = {box.begin.c, box.begin.c + box.size.c};
    if (lanes == Lanes::kWholeBricks) {
      channels = {RoundDown(channels.begin, kBrickDepth), RoundUp(channels.end, kBrickDepth)};
    }
    AddBricks(map, start, down, columns.size(), channels, footprint);
  }
}

Footprint FootprintOf(const FeatureMap& map, Lanes lanes) {
  Footprint footprint;
  AddFootprint(map, {{}, map.shape}, lanes, footprint);
  return footprint;
}

Lattice LatticeOf(const Dma& dma, const DmaSide& side) {
  // A reach this long is outside every region, and a longer one could overflow.
  constexpr int64_t kFar = int64_t{1} << 48;
  const int64_t most = kFar / std::max<int64_t>({side.run_stride, -side.run_stride, 1});
  const int64_t runs = side.indexed ? std::min(dma.max_index + 1, most) : dma.runs;
  return Lattice::Of(side.region, side.offset, dma.run_bytes, {runs, side.run_stride}, {dma.planes, side.plane_stride});
}

bool Meet(const Footprint& a, const Footprint& b, StepBudget& budget) {
  for (const Lattice& first : a) {
    for (const Lattice& second : b) {
      if (LatticesMeet(first, second, budget)) return true;
    }
  }
  return false;
}

bool OverlapsItself(const Footprint& footprint, StepBudget& budget) {
  for (size_t i = 0; i < footprint.size(); ++i) {
    if (LatticeOverlapsItself(footprint[i], budget)) return true;
    for (size_t j = 0; j < i; ++j) {
      if (LatticesMeet(footprint[i], footprint[j], budget)) return true;
    }
  }
  return false;
}

Hwc StoredShape(const Hwc& shape, StoreOrder order) {
  const auto [h, w, c] = shape;
  switch (order) {
    case StoreOrder::kWhc:
      return {w, h, c};
    case StoreOrder::kHcw:
      return {h, c, w};
    case StoreOrder::kWch:
      return {w, c, h};
    case StoreOrder::kChw:
      return {c, h, w};
    case StoreOrder::kCwh:
      return {c, w, h};
    default:
      return shape;
  }
}

Box StoredBox(const Box& box, const Hwc& shape, StoreOrder order) {
  Box stored = {StoredShape(box.begin, order), StoredShape(box.size, order)};
  if (order == StoreOrder::kReverseH) stored.begin.h = shape.h - box.begin.h - box.size.h;
  if (order == StoreOrder::kReverseW) stored.begin.w = shape.w - box.begin.w - box.size.w;
  if (order == StoreOrder::kReverseC) stored.begin.c = shape.c - box.begin.c - box.size.c;
  return stored;
}

Box InputBox(const Kernel& kernel, const FeatureMap& input, const Box& box) {
  const Range rows = {box.begin.h, box.begin.h + box.size.h};
  const Range columns = {box.begin.w, box.begin.w + box.size.w};
  const Range channels = {box.begin.c, box.begin.c + box.size.c};
  const Hwc& size = input.shape;
  if (&input == &kernel.ifm2 && kernel.function == Function::kMatMul) return BoxOf({0, 1}, channels, {0, size.c});
  if (&input == &kernel.ifm2 || IsElementwise(kernel.function)) {
    const auto unless_broadcast = [](Range range, int64_t extent) { return extent == 1 ? Range{0, 1} : range; };
    return BoxOf(unless_broadcast(rows, size.h), unless_broadcast(columns, size.w), unless_broadcast(channels, size.c));
  }
  if (IsResize(kernel.function)) {
    return BoxOf(ResizeInput(kernel.resize_y, rows, size.h), ResizeInput(kernel.resize_x, columns, size.w), channels);
  }
  const Window& window = kernel.window;
  return BoxOf(WindowInput(window.y, window.upscale, rows, size.h),
               WindowInput(window.x, window.upscale, columns, size.w),
               MixesChannels(kernel.function) ? Range{0, size.c} : channels);
}

}  // namespace markeb::sim
