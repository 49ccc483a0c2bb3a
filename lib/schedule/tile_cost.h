// The blocking and the cycles of one tile of a kernel.
#pragma once

#include <array>
#include <optional>

#include "packing/kernel.h"
#include "schedule/memo.h"

namespace markeb::schedule {

struct Situation {
  struct Map {
    uint8_t port = 0;
    Layout layout = Layout::kNhwc;

    bool operator==(const Map&) const = default;
  };

  Hwc tile;
  bool weights_in_sram = false;
  Map output;
  std::array<Map, 5> inputs;                   // Two of its own, and one for each link of the longest chain.
  std::optional<target::WeightFormat> format;  // If not, the one that suits the filter's first kernel in one piece.

  bool operator==(const Situation&) const = default;
};

struct Duration {
  int64_t cycles = 0;        // With what stays exposed of refilling the pipeline.
  int64_t flash_cycles = 0;  // For how long the constants' memory is busy.
  int64_t cold_cycles = 0;   // From an empty pipeline.

  Duration Times(double share) const;
};

struct TileCost {
  Situation situation;
  target::Blocking blocking;
  weights::Traversal traversal;
  int64_t weight_bytes = 0;  // Estimated, scales included.
  int64_t weight_reads = 0;  // How often the hardware reads them.
  Duration direct;           // With the weights left among the constants,
  Duration buffered;         // and with them in SRAM.
  bool fits = true;          // False if the NPU has no legal block for it.

  // What the weights of this share of its channels are likely to stay within.
  int64_t LikelyBytes(double share) const;
};

// `statistics` are those of its filter, if it has one.
TileCost PriceTile(const packing::Kernel& kernel, const Situation& situation, const weights::Statistics* statistics,
                   const target::Target& target, Memo& memo);

// Bricks move in longer bursts, but pad the depth.
Layout PreferredLayout(const packing::Storage& storage, bool in_sram);

// Typically, for one operation of it. One that `repeats` follows another of the same kernel.
int64_t CommandBytes(const packing::Kernel& kernel, bool repeats = false);

}  // namespace markeb::schedule
