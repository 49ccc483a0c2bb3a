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
#include "schedule/options.h"
#include "schedule/tile_cost.h"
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

class KernelCosts {
 public:
  KernelCosts(const packing::PackedGraph& graph, const target::Target& target, const Options& options, Memo& memo);

  // Reads every weight once.
  Status MeasureFilters(const Context& context);

  // The reference stays valid.
  const TileCost& Of(KernelId kernel, Situation situation);

  FilterId FilterOf(KernelId kernel) const { return filter_of_[kernel.index]; }  // Invalid if it has none.
  const FilterInfo& filter(FilterId id) const { return filters_[id.index]; }
  const std::vector<FilterInfo>& filters() const { return filters_; }
  // Those that the options, the NPU and its filter allow.
  std::vector<target::WeightFormat> FormatsOf(KernelId kernel) const;
  // The output channels can be cut at multiples of this.
  int64_t SliceGranule(const TileCost& cost) const;

  // To bring bytes from the constants into SRAM, with the latency and without; and for how long they occupy the bus.
  int64_t LoadCycles(int64_t bytes) const { return load_latency_ + MoveCycles(bytes); }
  int64_t MoveCycles(int64_t bytes) const { return cost::WholeNumber(static_cast<double>(bytes) * load_byte_cycles_); }
  int64_t FetchCycles(int64_t bytes) const;
  // For the command reader to get through them, which from DRAM is longer than they occupy the bus.
  int64_t ReadCycles(int64_t command_bytes) const;

 private:
  target::WeightFormat FormatOf(KernelId id, Situation situation);

  const packing::PackedGraph& graph_;
  const target::Target& target_;
  const Options& options_;
  Memo& memo_;
  int64_t load_latency_ = 0;
  double load_byte_cycles_ = 0;
  std::vector<FilterInfo> filters_;
  std::vector<FilterId> filter_of_;
  std::vector<std::optional<target::WeightFormat>> formats_;  // For each filter.
  std::deque<TileCost> costs_;
  std::vector<std::vector<const TileCost*>> known_;  // For each kernel.
};

}  // namespace markeb::schedule
