// The bytes that an operation touches, and whether two such sets share one.
#pragma once

#include <array>
#include <cstdint>

#include "lowering/npu_operation.h"

namespace markeb::lowering {

// Runs of `run_bytes` at `begin` + i * steps[0].stride + j * steps[1].stride. Strides are positive, the larger first.
struct Lattice {
  struct Step {
    int64_t count = 1;
    int64_t stride = 0;
  };

  int64_t begin = 0;
  int64_t run_bytes = 0;
  std::array<Step, 2> steps;

  int64_t end() const {
    return begin + (steps[0].count - 1) * steps[0].stride + (steps[1].count - 1) * steps[1].stride + run_bytes;
  }
};

class ByteSet {
 public:
  explicit ByteSet(const Span& span);
  // A partly used brick counts whole.
  ByteSet(const FeatureMap& map, const Box& box);
  explicit ByteSet(const FeatureMap& map) : ByteSet(map, {.size = map.shape}) {}

  // Exact, except that it gives up, and says yes, on sets that interleave in very many places with unlike strides.
  bool Meets(const ByteSet& other) const;
  // From the first byte to the last.
  Range Bounds() const;

 private:
  int region_;
  int part_count_ = 0;
  std::array<Lattice, 2> parts_;  // Before and after a ring's wrap.
};

}  // namespace markeb::lowering
