#include "sim/filter_cache.h"

#include <algorithm>
#include <cstdlib>

#include "support/math.h"

namespace markeb::sim {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{1} << 28;
constexpr int64_t kMaxFilterValues = int64_t{1} << 27;

weights::Traversal TraversalOf(const Kernel& kernel) {
  return {.depthwise = kernel.function == Function::kDepthwise,
          .part_kernel_first = kernel.blocking.part_kernel_first,
          .input_bytes = SizeOf(kernel.ifm.type),
          .wide_accumulator = kernel.wide_accumulator,
          .block_depth = kernel.blocking.block.c,
          .micro_block_depth = kernel.blocking.micro_block.c,
          .dilation_y = kernel.window.y.dilation,
          .dilation_x = kernel.window.x.dilation,
          .stride_y = kernel.window.y.stride,
          .stride_x = kernel.window.x.stride,
          .format = kernel.weight_format};
}

DecodedFilter Arrange(const std::vector<int16_t>& values, int64_t outputs, bool depthwise) {
  const int64_t terms = std::ssize(values) / outputs;
  const int64_t output_step = depthwise ? 1 : RoundUp(terms, kDotStep);
  const int64_t term_step = depthwise ? outputs : 1;
  DecodedFilter filter;
  filter.values.resize(depthwise ? values.size() : outputs * output_step);
  for (int64_t output = 0; output < outputs; ++output) {
    int64_t sum = 0;
    for (int64_t term = 0; term < terms; ++term) {
      const int16_t value = values[output * terms + term];
      filter.values[output * output_step + term * term_step] = value;
      sum += std::abs(value);
    }
    filter.largest_sum = std::max(filter.largest_sum, sum);
  }
  return filter;
}

}  // namespace

StatusOr<const DecodedFilter*> FilterCache::Get(const Kernel& kernel, Machine& machine) {
  const bool depthwise = kernel.function == Function::kDepthwise;
  Key key = {machine.npu().config_word,
             {kernel.shape.c, kernel.window.y.taps, kernel.window.x.taps, depthwise ? 1 : kernel.ifm.shape.c},
             TraversalOf(kernel)};
  std::array<ByteSpan, 4> streams;
  int64_t stream_bytes = 0;
  for (size_t i = 0; i < streams.size(); ++i) {
    streams[i] = machine.View(kernel.weights[i]);
    stream_bytes += std::ssize(streams[i]);
    MARKEB_RETURN_IF_ERROR(machine.Charge(std::ssize(streams[i]) / 8));
    key.streams[i].assign(streams[i].begin(), streams[i].end());
  }
  if (const auto found = filters_.find(key); found != filters_.end()) return &found->second;

  const int64_t terms = key.shape.height * key.shape.width * key.shape.input_depth;
  if (terms > kMaxFilterValues / kernel.shape.c) return LimitExceeded("the filter is too large to simulate");
  MARKEB_RETURN_IF_ERROR(machine.Charge(4 * terms * kernel.shape.c + 32 * stream_bytes));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> values,
                          weights::DecodeWeights(machine.npu(), std::span(streams).first(machine.npu().weight_streams),
                                                 key.shape, key.traversal));
  DecodedFilter filter = Arrange(values, kernel.shape.c, depthwise);
  if (size_bytes_ > kMaxCacheBytes) {
    filters_.clear();
    size_bytes_ = 0;
  }
  size_bytes_ += stream_bytes + 2 * std::ssize(filter.values) + static_cast<int64_t>(sizeof key);
  return &filters_.emplace(std::move(key), std::move(filter)).first->second;
}

}  // namespace markeb::sim
