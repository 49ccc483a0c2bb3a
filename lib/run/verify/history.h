// The values that each element of a tensor has taken, run after run, in 32 bits.
//
// After a few different inputs an element's history is nearly unique to it. So equal histories tell which values of a
// stream are which of the source's, whatever order, layout or stripes a compiler chose.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "support/bytes.h"

namespace markeb::run {

// Bits 0 to 7 are a tag of the first value. Bit 8 says that a later one had another tag. The rest is a weighted sum of
// every value's distance from the tag.
using History = uint32_t;

inline constexpr History kHasVaried = 1 << 8;
inline bool HasVaried(History history) { return (history & kHasVaried) != 0; }

class Histories {
 public:
  // Adds the next value of the elements from `first` on; 0 begins a new turn. Only the low `element_bytes` of a value
  // count, so the sign of its type does not.
  void Add(int64_t first, std::span<const int64_t> values, int element_bytes);
  // A whole turn, as dense bytes.
  void Add(ByteSpan data, int element_bytes);
  // A loop makes a tensor several times in one run. Each turn has histories of its own, as if the loop were unrolled.
  void EndRun() { begun_ = 0; }
  // How many histories a next turn of so many elements adds.
  int64_t Growth(int64_t elements) const;

  void Reserve(int64_t elements) { histories_.reserve(elements); }
  bool empty() const { return turns_.empty(); }
  bool AnyHasVaried() const { return std::any_of(histories_.begin(), histories_.end(), HasVaried); }
  int64_t VariedChannels(int64_t depth) const;
  std::span<const History> all() const { return histories_; }

 private:
  struct Turn {
    int64_t start = 0;  // In `histories_`.
    int64_t rounds = 0;
  };

  template <typename Value>
  void Add(int64_t first, int64_t count, Value value);

  std::vector<History> histories_;
  std::vector<Turn> turns_;
  int64_t begun_ = 0;  // The turns of this run.
};

// How often each history occurs.
class HistoryCounts {
 public:
  explicit HistoryCounts(size_t most_distinct);

  // Where `history` is or would go, below slots().
  size_t SlotOf(History history) const;
  size_t Add(History history);
  uint32_t count(size_t slot) const { return entries_[slot].count; }
  History history(size_t slot) const { return entries_[slot].history; }
  size_t slots() const { return entries_.size(); }

 private:
  struct Entry {
    History history = 0;
    uint32_t count = 0;
  };

  std::vector<Entry> entries_;
  int shift_;
};

inline size_t HistoryCounts::SlotOf(History history) const {
  size_t slot = (history * uint64_t{0x9E3779B97F4A7C15}) >> shift_;
  while (entries_[slot].count != 0 && entries_[slot].history != history) slot = (slot + 1) & (entries_.size() - 1);
  return slot;
}

inline size_t HistoryCounts::Add(History history) {
  const size_t slot = SlotOf(history);
  entries_[slot] = {history, entries_[slot].count + 1};
  return slot;
}

}  // namespace markeb::run
