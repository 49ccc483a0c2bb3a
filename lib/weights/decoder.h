// From the bytes that one NPU operation reads as its weights and scales back to numbers. The bytes are untrusted.
#pragma once

#include <span>
#include <vector>

#include "support/status.h"
#include "weights/encoder.h"

namespace markeb::weights {

// The part of a filter that one operation applies. Height and width count taps, without the holes of dilation.
struct FilterShape {
  int64_t output_depth = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t input_depth = 0;  // 1 for a depthwise convolution.

  auto operator<=>(const FilterShape&) const = default;
};

// The weights as [output][y][x][input]. `streams` has one entry for each of npu.weight_streams, empty if unused.
// Fails if a stream breaks a limit of the format, holds more or fewer values than the traversal visits, has padding
// that is not zero, or is not sparse where it claims to be. Any shape and traversal may be passed: time and memory stay
// proportional to the streams' size.
StatusOr<std::vector<int16_t>> DecodeWeights(const target::Npu& npu, std::span<const ByteSpan> streams,
                                             const FilterShape& shape, const Traversal& traversal);

struct ScaleRecord {
  int64_t bias = 0;
  Scale scale;

  auto operator<=>(const ScaleRecord&) const = default;
};

// One record for each output channel. `streams` has one entry for each of npu.cores. Fails if one is too short.
StatusOr<std::vector<ScaleRecord>> DecodeScales(const target::Npu& npu, std::span<const ByteSpan> streams,
                                                int64_t output_depth, bool wide_accumulator);

}  // namespace markeb::weights
