// A set of the bytes of one region: a bitmap, in pages that take no memory while they are wholly in or out.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/footprint.h"

namespace markeb::sim {

class ByteSet {
 public:
  explicit ByteSet(int64_t size_bytes = 0);

  // Every lattice and range lies inside the region.
  void Assign(const Lattice& lattice, bool member);
  void Assign(Range range, bool member);
  // The first byte, in the order of the runs, whose membership is `member`.
  std::optional<int64_t> Find(const Lattice& lattice, bool member) const;
  std::optional<int64_t> Find(Range range, bool member) const;

  // About how many steps of a StepBudget either takes.
  static int64_t Cost(const Lattice& lattice);

 private:
  struct Page {
    bool member = false;  // Of every byte, while there are no words.
    std::vector<uint64_t> words;
  };

  // These take the bytes of `range` whose bit, counted within its word, is set in `pattern`.
  void AssignMasked(Range range, uint64_t pattern, bool member);
  std::optional<int64_t> FindMasked(Range range, uint64_t pattern, bool member) const;

  std::vector<Page> pages_;
};

}  // namespace markeb::sim
