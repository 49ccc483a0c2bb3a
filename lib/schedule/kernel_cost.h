// The blocking and the cycles of one tile of a kernel, in each situation that the search puts it in, each worked out
// once. A 3x3 convolution of 32x32x16 may be asked about as
//
//   {.tile = {32, 32, 16}}                            whole, with its weights among the constants
//   {.tile = {2, 32, 16}, .weights_in_sram = true}    two rows, with the block that suits weights near at hand
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "cost/operation_model.h"
#include "packing/kernel.h"
#include "schedule/memo.h"
#include "schedule/options.h"
#include "schedule/tiling/nest.h"
#include "support/context.h"
#include "weights/encoder.h"

namespace markeb::schedule {

using FilterId = Id<struct FilterTag>;

// The distinct filters of a graph. Those with equal weights count as one, so that the weights are stored once.
struct FilterInfo {
  const Filter* filter = nullptr;
  weights::Statistics statistics;
  int users = 0;
  bool scales_differ = false;  // Or biases, among its users.
};

struct Situation {
  struct Map {
    uint8_t port = 0;
    Layout layout = Layout::kNhwc;

    bool operator==(const Map&) const = default;
  };

  Hwc tile;
  bool weights_in_sram = false;
  Map output;
  std::array<Map, 5> inputs;  // Two of its own, and one for each link of the longest chain.

  bool operator==(const Situation&) const = default;
};

struct Duration {
  int64_t cycles = 0;        // With what stays exposed of refilling the pipeline.
  int64_t flash_cycles = 0;  // For how long the constants' memory is busy.
};

struct TileCost {
  target::Blocking blocking;
  weights::Traversal traversal;
  int64_t weight_bytes = 0;  // Estimated, scales included.
  int64_t weight_reads = 0;  // How often the hardware reads them.
  Duration direct;           // With the weights left among the constants,
  Duration buffered;         // and with them in SRAM.
  bool fits = true;          // False if the NPU has no legal block for it.
};

class KernelCosts {
 public:
  KernelCosts(const packing::PackedGraph& graph, const target::Target& target, const Options& options, Memo& memo);

  // Reads every weight once.
  Status MeasureFilters(const Context& context);

  // The reference stays valid.
  const TileCost& Of(KernelId kernel, const Situation& situation);

  FilterId FilterOf(KernelId kernel) const { return filter_of_[kernel.index]; }  // Invalid if it has none.
  const FilterInfo& filter(FilterId id) const { return filters_[id.index]; }
  const std::vector<FilterInfo>& filters() const { return filters_; }
  // The output channels can be cut at multiples of this.
  int64_t SliceGranule(const TileCost& cost) const;

  // To bring bytes from the constants into SRAM, the latency included, and to fetch commands.
  int64_t LoadCycles(int64_t bytes) const;
  int64_t FetchCycles(int64_t bytes) const;
  // For the command reader to get through them, which from DRAM is longer than they occupy the bus.
  int64_t ReadCycles(int64_t command_bytes) const;

 private:
  TileCost Price(KernelId id, const Situation& situation, target::WeightFormat format) const;
  target::WeightFormat FormatOf(KernelId id, Situation situation);

  const packing::PackedGraph& graph_;
  const target::Target& target_;
  const Options& options_;
  Memo& memo_;
  std::vector<FilterInfo> filters_;
  std::vector<FilterId> filter_of_;
  std::vector<std::optional<target::WeightFormat>> formats_;  // For each filter.
  std::deque<TileCost> costs_;
  std::vector<std::vector<std::pair<Situation, const TileCost*>>> known_;  // For each kernel.
};

}  // namespace markeb::schedule
