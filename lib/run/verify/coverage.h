// How much of the source network the inputs have reached.
#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "model/layer.h"
#include "support/bytes.h"

namespace markeb::run {

class Coverage {
 public:
  explicit Coverage(std::span<const model::Layer> layers) : layers_(layers), reached_(layers.size()) {}

  void Add(int layer, ByteSpan result);

  // What has been new since the last call.
  struct Gain {
    int64_t channels = 0;  // That have begun to vary.
    int64_t values = 0;    // That a layer had not had, as a table's entries would be.
    double range = 0;      // Each layer counts with the share of its channels that have reached further.
  };
  Gain TakeGain();

 private:
  struct Reached {
    std::vector<int32_t> low;  // For each channel.
    std::vector<int32_t> high;
    std::bitset<256> top_bytes;
  };

  template <typename T>
  void Add(const model::Layer& layer, ByteSpan result, Reached& reached);

  std::span<const model::Layer> layers_;
  std::vector<Reached> reached_;
  Gain gain_;
};

}  // namespace markeb::run
