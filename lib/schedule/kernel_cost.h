// The blocking and the cycles of a kernel in each situation that the search puts it in, each worked out once.
#pragma once

#include <deque>
#include <vector>

#include "packing/kernel.h"
#include "schedule/setting.h"
#include "support/context.h"
#include "target/blocking.h"
#include "weights/encoder.h"

namespace markeb::schedule {

// Typical of the commands that start a load and wait for it.
inline constexpr int64_t kLoadCommandBytes = 48;

// The distinct filters of a graph. Those with equal weights count as one, so that the weights are stored once.
struct FilterInfo {
  const Filter* filter = nullptr;
  weights::Statistics statistics;
  int users = 0;
  bool scales_differ = false;  // Or biases, among its users.
};

struct Situation {
  int32_t rows = 0;   // Of a stripe.
  int32_t depth = 0;  // Of a slice of the output channels.
  bool weights_in_sram = false;
  uint32_t places = 0;  // Two bits for the output and then for each input: its port, and whether it is in bricks.

  void SetPlace(size_t slot, int port, Layout layout) {
    places |= (static_cast<uint32_t>(port) | (layout == Layout::kBricks ? 2U : 0U)) << (2 * slot);
  }
  bool operator==(const Situation&) const = default;
};

// Of one stripe or slice.
struct Timing {
  target::Blocking blocking;
  weights::Traversal traversal;
  int64_t depth = 1;
  int64_t weight_bytes = 0;  // Estimated, scales included.
  int64_t weight_reads = 0;  // How often the hardware reads them.
  // With the weights left among the constants, and with them in SRAM. Both include refilling the pipeline.
  int64_t direct_cycles = 0;
  int64_t buffered_cycles = 0;
  // For how long the constants' memory is busy in each case.
  int64_t direct_flash_cycles = 0;
  int64_t buffered_flash_cycles = 0;
  bool fits = true;  // False if the NPU has no legal block for it.
};

class KernelCosts {
 public:
  KernelCosts(const packing::PackedGraph& graph, const target::Target& target, const Options& options);

  // Reads every weight once.
  Status MeasureFilters(const Context& context);

  // The reference stays valid.
  const Timing& Of(int kernel, const Situation& situation);

  int FilterIndex(int kernel) const { return filter_of_[kernel]; }  // -1 if it has none.
  const std::vector<FilterInfo>& filters() const { return filters_; }

  // To bring bytes from the constants into SRAM, the latency included, and to fetch commands.
  int64_t LoadCycles(int64_t bytes) const;
  int64_t FetchCycles(int64_t bytes) const;
  // For the command reader to get through them, which from DRAM is longer than they occupy the bus.
  int64_t ReadCycles(int64_t command_bytes) const;

 private:
  Timing Compute(int kernel, const Situation& situation, target::WeightFormat format) const;
  target::WeightFormat FormatOf(int kernel, const Situation& situation);

  const packing::PackedGraph& graph_;
  const target::Target& target_;
  const Options& options_;
  std::vector<FilterInfo> filters_;
  std::vector<int> filter_of_;
  std::vector<std::optional<target::WeightFormat>> formats_;  // For each filter.
  std::deque<Timing> timings_;
  std::vector<std::vector<std::pair<Situation, const Timing*>>> known_;
};

}  // namespace markeb::schedule
