// Sets of free address ranges. Around({16-32}, 0-100) is {0-16, 32-100}, in which Find(16) is 0 and Find(17) is 32.
#pragma once

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "support/geometry.h"

namespace markeb::schedule {

class FreeSpace {
 public:
  // `taken` is sorted by its ranges' starts.
  static FreeSpace Around(const std::vector<Range>& taken, Range all) {
    FreeSpace space;
    int64_t from = all.begin;
    for (const Range& range : taken) {
      if (range.begin > from) space.gaps_.push_back({from, std::min(range.begin, all.end)});
      from = std::max(from, range.end);
    }
    if (from < all.end) space.gaps_.push_back({from, all.end});
    return space;
  }

  void Take(const Range& range) {
    const auto first =
        std::find_if(gaps_.begin(), gaps_.end(), [&](const Range& gap) { return gap.end > range.begin; });
    const auto end = std::find_if(first, gaps_.end(), [&](const Range& gap) { return gap.begin >= range.end; });
    if (first == end) return;
    const Range below{first->begin, range.begin};
    const Range above{range.end, std::prev(end)->end};
    auto at = gaps_.erase(first, end);
    if (!above.empty()) at = gaps_.insert(at, above);
    if (!below.empty()) gaps_.insert(at, below);
  }

  void Intersect(const FreeSpace& other) {
    std::vector<Range> both;
    both.reserve(gaps_.size() + other.gaps_.size());
    auto theirs = other.gaps_.begin();
    for (auto ours = gaps_.begin(); ours != gaps_.end() && theirs != other.gaps_.end();) {
      const Range common{std::max(ours->begin, theirs->begin), std::min(ours->end, theirs->end)};
      if (!common.empty()) both.push_back(common);
      if (ours->end < theirs->end) {
        ++ours;
      } else {
        ++theirs;
      }
    }
    gaps_ = std::move(both);
  }

  // The start of the smallest gap that is large enough.
  std::optional<int64_t> Find(int64_t size_bytes) const {
    const Range* best = nullptr;
    for (const Range& gap : gaps_) {
      if (gap.size() >= size_bytes && (best == nullptr || gap.size() < best->size())) best = &gap;
    }
    return best != nullptr ? std::optional(best->begin) : std::nullopt;
  }

  bool Contains(const Range& range) const {
    return std::ranges::any_of(gaps_,
                               [&](const Range& gap) { return gap.begin <= range.begin && range.end <= gap.end; });
  }

  int64_t TotalBytes() const {
    int64_t bytes = 0;
    for (const Range& gap : gaps_) bytes += gap.size();
    return bytes;
  }

  // From where all is free up to `end`.
  int64_t StartOfTop(int64_t end) const { return !gaps_.empty() && gaps_.back().end == end ? gaps_.back().begin : end; }

 private:
  std::vector<Range> gaps_;
};

}  // namespace markeb::schedule
