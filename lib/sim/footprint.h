// Which bytes an operation touches, as a few strided patterns whose cost does not grow with the size of a map.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sim/operation.h"

namespace markeb::sim {

struct Repeat {
  int64_t count = 1;
  int64_t stride = 0;
};

// Runs of `run_bytes` at start + i * inner.stride + j * outer.stride. Strides are not negative, the inner is the
// smaller, and runs that follow each other without a gap are joined.
struct Lattice {
  int region = 0;
  int64_t start = 0;
  int64_t run_bytes = 0;
  Repeat inner;
  Repeat outer;

  // Takes strides of any sign and order.
  static Lattice Of(int region, int64_t start, int64_t run_bytes, Repeat a = {}, Repeat b = {});
  static Lattice Of(const Span& span) { return Of(span.region, span.offset, span.size_bytes); }

  int64_t runs() const { return inner.count * outer.count; }
  int64_t row_bytes() const { return (inner.count - 1) * inner.stride + run_bytes; }
  Range extent() const { return {start, start + (outer.count - 1) * outer.stride + row_bytes()}; }
};

using Footprint = std::vector<Lattice>;

// What to count of a brick that is only partly filled.
enum class Lanes : uint8_t { kUsed, kWholeBricks };

// Appends the bytes of `box` of `map`, if that is in memory.
void AddFootprint(const FeatureMap& map, const Box& box, Lanes lanes, Footprint& footprint);
Footprint FootprintOf(const FeatureMap& map, Lanes lanes);
// An indexed side covers every run that an index could select.
Lattice LatticeOf(const Dma& dma, const DmaSide& side);
inline Lattice IndicesOf(const Dma& dma) {
  return Lattice::Of(dma.indices.region, dma.indices.offset, 4 * dma.runs, {dma.planes, dma.indices.plane_stride});
}

// Counts the steps of a check, so that no stream can make it run for long. Once spent, every test answers "no".
class StepBudget {
 public:
  explicit StepBudget(int64_t steps) : left_(steps) {}

  bool Spend(int64_t steps) {
    left_ = steps > left_ ? -1 : left_ - steps;
    return left_ >= 0;
  }
  int64_t left() const { return left_; }

 private:
  int64_t left_;
};

// Whether they share a byte.
bool Meet(const Footprint& a, const Footprint& b, StepBudget& budget);
// Whether some byte occurs in it twice.
bool OverlapsItself(const Footprint& footprint, StepBudget& budget);

// The shape, or the box of a result of `shape`, as `order` stores it.
Hwc StoredShape(const Hwc& shape, StoreOrder order);
Box StoredBox(const Box& box, const Hwc& shape, StoreOrder order);

// The part of `input`, which is the kernel's IFM or IFM2, that the result's `box` depends on. It may be empty.
Box InputBox(const Kernel& kernel, const FeatureMap& input, const Box& box);

}  // namespace markeb::sim
