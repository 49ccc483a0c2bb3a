// Compares what filters compute before their clamps.
//
// A result hides much. One that saturates hides all of its filter, and a weight that is off by one may change a rounded
// result once in a hundred runs. But it changes nearly every sum of its channel. So the compiled model's sums of one
// run go into a set, whatever command made them, and each of the source's is looked for there.
#pragma once

#include <cstdint>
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

  struct Match {
    // The sums have varied, and all of them were found in at least three quarters of the channels. A compiler that
    // gives the filter another form leaves none so, which is no evidence of anything.
    bool is_found = false;
    int64_t differing_channels = 0;  // The others.
  };
  Match MatchOf(size_t layer) const;

 private:
  struct Seen {
    std::vector<uint8_t> has_missed;  // For each channel.
    uint64_t first_digest = 0;
    bool has_varied = false;
  };

  uint64_t BitOf(const FilterSum& sum) const;

  // One bit for each hash. About one in sixteen is set, so a wrong sum is seldom taken for a right one.
  std::vector<uint64_t> bits_;
  bool has_bits_ = false;
  uint64_t runs_ = 0;
  std::vector<Seen> layers_;
};

}  // namespace markeb::run
