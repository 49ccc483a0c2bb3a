// What the scheduler may and may not do. The goal and the budget are not its concern.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "packing/bands.h"

namespace markeb::schedule {

// Small enough to add to.
inline constexpr int64_t kUnlimitedBytes = int64_t{1} << 59;

struct Options {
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
  // By source tensor: variables in regions of their own, and what must outlast an inference.
  std::map<int, packing::Address> fixed_addresses;
  std::optional<packing::BandRequest> bands;

  // For tests: cascade wherever that is legal, with stripes of this many rows.
  std::optional<int64_t> force_stripe_rows;
  std::optional<int64_t> force_split_above_bytes;  // With it, see Slide.
};

}  // namespace markeb::schedule
