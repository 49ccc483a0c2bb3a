// Look-up tables: which ones the table memory holds, and where the next one goes.
#pragma once

#include <array>
#include <optional>

#include "lowering/npu_operation.h"
#include "support/status.h"
#include "target/npu.h"
#include "target/tables.h"

namespace markeb::lowering {

// Whether TableImage can hold the entries of `stage`.
Status CheckTable(const OutputStage& stage);

// A table is known by where it lies among the constants, and sits at a multiple of its size.
class TableMemory {
 public:
  struct Place {
    int64_t offset = 0;
    bool needs_load = false;
  };

  // Where `table` is, or else where it replaces the tables that were used longest ago. Those used at time
  // `pinned_since` or later stay; empty if that leaves no room.
  std::optional<Place> Find(const Span& table, int64_t pinned_since) const;
  void Use(const Span& table, int64_t offset, int64_t time);
  void Clear() { slots_ = {}; }

 private:
  struct Slot {
    Span table;
    int64_t last_use = -1;
  };

  std::array<Slot, target::kTableMemoryBytes / target::kTableSlotBytes> slots_;
};

}  // namespace markeb::lowering
