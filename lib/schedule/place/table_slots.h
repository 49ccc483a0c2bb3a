// Which look-up tables the NPU holds, so that a new one can be loaded as soon as its place is free.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "target/tables.h"

namespace markeb::schedule {

class TableSlots {
 public:
  struct Place {
    Range bytes;
    int from_step = 0;  // No step from this one on uses what was there.
  };

  // Notes that `step` uses the table of `stage`, of this size. Returns its place if it must be loaded. It takes the
  // place of those that were used longest ago.
  std::optional<Place> Use(const OutputStage& stage, int64_t size_bytes, int step) {
    const int64_t count = size_bytes / target::kTableSlotBytes;
    const auto holds = [&](const Slot& slot) { return slot.stage != nullptr && IsSameTable(*slot.stage, stage); };
    std::optional<Place> best;
    for (auto first = slots_.begin(); first != slots_.end(); first += count) {
      if (std::all_of(first, first + count, holds)) {
        std::fill_n(first, count, Slot{&stage, step});
        return std::nullopt;
      }
      const int from_step = std::ranges::max_element(first, first + count, {}, &Slot::last_step)->last_step + 1;
      const int64_t offset = (first - slots_.begin()) * target::kTableSlotBytes;
      if (!best || from_step < best->from_step) best = {{offset, offset + size_bytes}, from_step};
    }
    std::fill_n(slots_.begin() + best.value().bytes.begin / target::kTableSlotBytes, count, Slot{&stage, step});
    return best;
  }

  // `step` writes over them all.
  void Destroy(int step) { slots_.fill({nullptr, step}); }

 private:
  struct Slot {
    const OutputStage* stage = nullptr;
    int last_step = -1;
  };

  static bool IsSameTable(const OutputStage& a, const OutputStage& b) {
    if (&a == &b || (target::IsCurve(a.lookup) && target::IsCurve(b.lookup))) return true;
    return std::tie(a.lookup, a.min, a.max, a.table) == std::tie(b.lookup, b.min, b.max, b.table);
  }

  std::array<Slot, target::kTableMemoryBytes / target::kTableSlotBytes> slots_;
};

}  // namespace markeb::schedule
