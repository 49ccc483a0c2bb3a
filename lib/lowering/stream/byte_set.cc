#include "lowering/stream/byte_set.h"

#include <algorithm>
#include <utility>

#include "support/math.h"

namespace markeb::lowering {
namespace {

constexpr int kSearchSteps = 512;

// Makes the strides positive and ordered, and merges steps that leave no gap.
Lattice Normalised(Lattice lattice) {
  for (Lattice::Step& step : lattice.steps) {
    if (step.count == 1) step.stride = 0;
    if (step.stride >= 0) continue;
    lattice.begin += (step.count - 1) * step.stride;
    step.stride = -step.stride;
  }
  auto& [outer, inner] = lattice.steps;
  if (outer.stride < inner.stride) std::swap(outer, inner);
  for (Lattice::Step* step : {&inner, &outer}) {
    if (step->stride > lattice.run_bytes) break;
    lattice.run_bytes += (step->count - 1) * step->stride;
    *step = {};
  }
  if (inner.count > 1 && outer.stride == inner.count * inner.stride) {
    outer = {outer.count * inner.count, inner.stride};
    inner = {};
  }
  return lattice;
}

// The columns and channels of `box` in `rows` rows, of which the first starts at `row_base`.
Lattice RowsOf(const FeatureMap& map, const Box& box, int64_t row_base, int64_t rows) {
  const int64_t element = SizeOf(map.type);
  if (map.layout == Layout::kNhwc) {
    return Normalised({row_base + box.begin.w * map.stride_x + box.begin.c * element,
                       box.size.c * element,
                       {{{rows, map.stride_y}, {box.size.w, map.stride_x}}}});
  }
  const int64_t first_brick = box.begin.c / kBrickDepth;
  const int64_t bricks = CeilDiv(box.begin.c + box.size.c, kBrickDepth) - first_brick;
  return Normalised({row_base + first_brick * map.stride_c + box.begin.w * kBrickDepth * element,
                     box.size.w * kBrickDepth * element,
                     {{{rows, map.stride_y}, {bricks, map.stride_c}}}});
}

// What the outer step repeats.
Lattice SliceOf(const Lattice& lattice) { return {lattice.begin, lattice.run_bytes, {{lattice.steps[1], {}}}}; }

// Peels off the largest stride and tries only the slices whose bounds overlap. At most four levels deep.
bool LatticesMeet(Lattice a, Lattice b, int& steps_left) {
  if (a.end() <= b.begin || b.end() <= a.begin) return false;
  if (a.steps[0].stride < b.steps[0].stride) std::swap(a, b);
  const auto [count, stride] = a.steps[0];
  if (stride == 0) return true;

  int64_t first = 0;
  if (b.steps[0].stride == stride) {
    // Only the distance between the two slices matters.
    first = 1 - b.steps[0].count;
    b = SliceOf(b);
  }
  a = SliceOf(a);
  first = std::max(first, FloorDiv(b.begin - a.end(), stride) + 1);
  const int64_t last = std::min(count, CeilDiv(b.end() - a.begin, stride));
  a.begin += first * stride;
  for (int64_t i = first; i < last; ++i, a.begin += stride) {
    if (--steps_left < 0 || LatticesMeet(a, b, steps_left)) return true;
  }
  return false;
}

}  // namespace

ByteSet::ByteSet(const Span& span) : region_(span.region) {
  if (span.size_bytes > 0) parts_[part_count_++] = {span.offset, span.size_bytes};
}

ByteSet::ByteSet(const FeatureMap& map, const Box& box) : region_(map.region) {
  if (box.size.h <= 0 || box.size.w <= 0 || box.size.c <= 0) return;
  const int64_t end = box.begin.h + box.size.h;
  const int64_t split = map.wrap_row > 0 ? std::clamp(map.wrap_row, box.begin.h, end) : end;
  if (split > box.begin.h) {
    parts_[part_count_++] = RowsOf(map, box, map.base + box.begin.h * map.stride_y, split - box.begin.h);
  }
  if (split < end) {
    parts_[part_count_++] = RowsOf(map, box, map.wrap_base + (split - map.wrap_row) * map.stride_y, end - split);
  }
}

bool ByteSet::Meets(const ByteSet& other) const {
  if (region_ != other.region_) return false;
  int steps_left = kSearchSteps;
  for (int i = 0; i < part_count_; ++i) {
    for (int j = 0; j < other.part_count_; ++j) {
      if (LatticesMeet(parts_[i], other.parts_[j], steps_left)) return true;
    }
  }
  return false;
}

Range ByteSet::Bounds() const {
  if (part_count_ == 0) return {};
  const Lattice& last = parts_[part_count_ - 1];
  return {std::min(parts_[0].begin, last.begin), std::max(parts_[0].end(), last.end())};
}

}  // namespace markeb::lowering
