// From a filter to the bytes that one NPU operation reads as its weights and scales.
#pragma once

#include <compare>
#include <functional>
#include <vector>

#include "support/arithmetic.h"
#include "support/bytes.h"
#include "target/blocking.h"
#include "target/npu.h"

namespace markeb::weights {

// Everything, besides the NPU and the filter's shape, that decides the order and the format of the bytes.
struct Traversal {
  bool depthwise = false;
  bool part_kernel_first = false;
  int64_t input_bytes = 1;        // Of one input element.
  bool wide_accumulator = false;  // Selects the U85's 48-bit scale record.
  int64_t block_depth = 16;
  int64_t micro_block_depth = 8;
  int64_t dilation_y = 1;
  int64_t dilation_x = 1;
  int64_t stride_y = 1;
  int64_t stride_x = 1;
  target::WeightFormat format;

  auto operator<=>(const Traversal&) const = default;
};

// Every range lies in `bytes` and starts and ends on a multiple of 16. That of an unused core or stream is empty.
struct Encoded {
  Bytes bytes;
  std::vector<Range> scales;   // One for each core.
  std::vector<Range> weights;  // One for each stream.
};

// Filters that differ only in their biases and scales can share the weights' part.
enum class Parts : uint8_t { kBoth, kScales, kWeights };

// Encodes the output channels `channels` of `filter` as one operation. Weights are -255 to 255, and the biases and
// scales fit the NPU's record. Thread-safe. Once `give_up` says so, it returns soon, with a useless result.
Encoded Encode(const target::Npu& npu, const Filter& filter, Range channels, const Traversal& traversal,
               Parts parts = Parts::kBoth, const std::function<bool()>& give_up = {});

// What the scheduler knows of a filter before anything is encoded.
struct Statistics {
  double bits_per_weight = 8;  // Expected of the standard encoding, padding aside.
  double zero_share = 0;
  int distinct_values = 0;  // Zero included, since padding needs it.
  int min = 0;
  int max = 0;
  bool two_of_four_zero = false;  // And small enough for the sparse format.
  double bits_per_non_zero = 8;   // Of an index, when zeros go into runs.
};

Statistics Measure(const Filter& filter);

// Whether `npu` can read a filter with these statistics in this format.
bool CanUse(const target::Npu& npu, const Statistics& statistics, bool depthwise, target::WeightFormat format);

// The size that Encode would return for `channel_count` channels, to a few percent, in constant time.
int64_t EstimateBytes(const target::Npu& npu, const Filter& filter, const Statistics& statistics, int64_t channel_count,
                      const Traversal& traversal);

}  // namespace markeb::weights
