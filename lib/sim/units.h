// The arithmetic of each part of the NPU, on one patch of a result at a time.
#pragma once

#include <vector>

#include "sim/filter_cache.h"
#include "sim/machine.h"
#include "sim/rounding.h"

namespace markeb::sim {

// Buffers that are kept from patch to patch.
struct Workspace {
  Patch<int16_t> narrow;
  Patch<int16_t> narrow_weights;
  Values wide;
  Values wide_weights;
  std::vector<int16_t> window;
  std::vector<int32_t> sums;
};

// What accumulators hold when they are reset.
int64_t NeutralAccumulator(Function function);

// The MAC array: works the IFM into `accumulators`. `filter` is null without weights.
void Accumulate(const Kernel& kernel, const DecodedFilter* filter, Machine& machine, Workspace& workspace,
                Values& accumulators);

// These fill `result`, whose box is set, with the values before the output's scaling.
void Resize(const Kernel& kernel, const Values& input, Values& result);
// The inputs are less their zero points, and have size 1 along a broadcast axis. They are scaled in place.
void Elementwise(const Kernel& kernel, Values& ifm, Values& ifm2, Machine& machine, Values& result);

// From an accumulator to the value that is stored.
class OutputUnit {
 public:
  static StatusOr<OutputUnit> Create(const Kernel& kernel, const Machine& machine);

  int64_t bias(int64_t channel) const { return biases_.empty() ? 0 : biases_[channel]; }

  // In this order. The patch has all of the result's channels.
  void Scale(const Kernel& kernel, Machine& machine, Values& patch) const;
  void Activate(const Kernel& kernel, Machine& machine, Values& patch) const;
  // Follows, if HasTableEntries.
  void LookUp(const Kernel& kernel, Machine& machine, std::vector<int64_t>& values) const;

 private:
  // For each channel, or one for all.
  std::vector<int64_t> biases_;
  std::vector<Scaler> scalers_;
  ByteSpan table_;
};

}  // namespace markeb::sim
