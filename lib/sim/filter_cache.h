// Decoded weights, kept so that the stripes of a layer and the runs of a model decode them once.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "sim/machine.h"
#include "weights/decoder.h"

namespace markeb::sim {

// Dot products take a multiple of this many terms.
inline constexpr int64_t kDotStep = 8;

struct DecodedFilter {
  // A convolution's are [output][y][x][input], each output filled up with zeros to a multiple of kDotStep. A depthwise
  // convolution's are [y][x][channel].
  std::vector<int16_t> values;
  int64_t largest_sum = 0;  // Of the magnitudes of one output channel's weights.
};

class FilterCache {
 public:
  // The result is valid until the next call.
  StatusOr<const DecodedFilter*> Get(const Kernel& kernel, Machine& machine);

 private:
  // The bytes are part of it, since a buffer holds different weights at different times.
  struct Key {
    uint32_t npu = 0;
    weights::FilterShape shape;
    weights::Traversal traversal;
    std::array<Bytes, 4> streams;

    bool operator<(const Key& other) const {
      return std::tie(npu, shape, traversal, streams) <
             std::tie(other.npu, other.shape, other.traversal, other.streams);
    }
  };

  std::map<Key, DecodedFilter> filters_;
  int64_t size_bytes_ = 0;
};

}  // namespace markeb::sim
