// What the user may ask of the scheduler.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "packing/kernel.h"

namespace markeb::schedule {

// Small enough to add to.
inline constexpr int64_t kUnlimitedBytes = int64_t{1} << 59;

enum class Goal : uint8_t { kPerformance, kSize };

struct Options {
  Goal goal = Goal::kPerformance;
  // Of SRAM: the fast region if the target has one, else the arena. It is met with the fastest plan that fits.
  std::optional<int64_t> budget_bytes;
  bool allow_over_budget = false;  // Warn and return the smallest plan, instead of failing.

  bool cascade = true;
  bool overlap = true;  // Output rows may take the place of consumed input rows.
  bool buffer_weights = true;
  bool deep_prefetch = true;   // Weights may be fetched more than one operation ahead.
  bool chain = true;           // U85.
  bool fast_weights = true;    // U85.
  bool sparse_weights = true;  // U85.

  int64_t cpu_tensor_alignment = 16;
  bool separate_io_regions = false;
  bool io_regions_may_coincide = false;  // The input is then read to its end before the output is begun.
  int64_t arena_base = 0;                // The arena below this offset belongs to another subgraph.
  // By source tensor: variables in regions of their own. The others go into the arena.
  std::map<int, packing::Address> variable_addresses;
  int64_t beside_arena_bytes = 0;  // What the run-time keeps in the arena's memory too. It counts towards a budget.

  // For tests: cascade wherever that is legal, with stripes of this many rows.
  std::optional<int64_t> force_stripe_rows;
};

}  // namespace markeb::schedule
