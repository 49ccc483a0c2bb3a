// The memory that operations and whole streams touch, for those who have a region's base but not its size.
#pragma once

#include <array>
#include <vector>

#include "sim/footprint.h"
#include "support/status.h"

namespace markeb::sim {

// Without the table memory.
struct Accesses {
  Footprint reads;
  Footprint writes;
};

Accesses AccessesOf(const Operation& operation, Lanes lanes);

// Ranges in order, of which no two touch. A strided access counts with its gaps.
struct Reach {
  std::vector<Range> reads;
  std::vector<Range> writes;

  bool empty() const { return reads.empty() && writes.empty(); }
  // Unless it is empty.
  Range Hull() const;
};

using RegionReach = std::array<Reach, target::kRegionCount>;

// With whole bricks. Fails if the stream does not decode, or has an address that no region can hold.
StatusOr<RegionReach> ReachOf(const target::Npu& npu, ByteSpan stream);

// Sorts the ranges, and joins those that are at most `gap` apart.
std::vector<Range> Merged(std::vector<Range> ranges, int64_t gap = 0);

template <typename Visit>
void ForEachRun(const Lattice& lattice, Visit visit) {
  for (int64_t j = 0; j < lattice.outer.count; ++j) {
    for (int64_t i = 0; i < lattice.inner.count; ++i) {
      const int64_t begin = lattice.start + j * lattice.outer.stride + i * lattice.inner.stride;
      visit(Range{begin, begin + lattice.run_bytes});
    }
  }
}

}  // namespace markeb::sim
