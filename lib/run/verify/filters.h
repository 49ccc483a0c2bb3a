// Compares what filters compute before their clamps.
//
// A result hides much. One that saturates hides all of its filter, and a weight that is off by one may change a rounded
// result once in a hundred runs. But it changes nearly every sum of its channel. So the compiled model's sums of one
// run go into a set, whatever command made them, and each of the source's is looked for there.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/layer.h"
#include "support/filter_sum.h"

namespace markeb::run {

class Filters {
 public:
  explicit Filters(std::span<const model::Layer> layers);

  // In each run, in this order.
  void AddCompiled(std::span<const FilterSum> sums);
  void LookUp(size_t layer, std::span<const FilterSum> sums);
  void EndRun();

  // Of the channels whose sums have varied from run to run. A compiler may have folded the others.
  struct Match {
    // All the sums of some channel were found. A compiler that gives the filter another form leaves no channel so,
    // which is no evidence of anything.
    bool is_compared = false;
    int64_t differing_channels = 0;
  };
  // A compiler need not compute what nothing reads. Where it may have left some sums out, and in a dead channel, a
  // missing one says nothing.
  Match MatchOf(size_t layer, bool may_be_left_out, const std::vector<bool>& dead_channels) const;

 private:
  struct Channel {
    std::optional<uint64_t> digest;  // Of the present run's sums.
    std::optional<uint64_t> first_digest;
    bool has_varied = false;
    bool has_missed = false;
  };

  uint32_t BitOf(const FilterSum& sum) const;
  // Valid until the next call.
  std::span<uint32_t> BitsOf(std::span<const FilterSum> sums);

  // One bit for each hash. Under a quarter are set, and a wrong weight changes many sums, so it is seldom missed.
  std::vector<uint64_t> bits_;
  std::vector<uint32_t> scratch_;
  bool has_bits_ = false;
  uint64_t runs_ = 0;
  std::vector<std::vector<Channel>> layers_;
};

}  // namespace markeb::run
