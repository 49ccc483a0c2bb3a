// What the scheduler needs to know of a filter without encoding it.
#include <algorithm>

#include "weights/encoder.h"
#include "weights/fast_format.h"
#include "weights/mapping.h"
#include "weights/ordering.h"
#include "weights/records.h"
#include "weights/sparsity.h"

namespace markeb::weights {
namespace {

// A stream's first header, its palette, its end marker and its padding, on average.
constexpr double kStreamOverheadBytes = 14;

double IndexBits(const Histogram& histogram) {
  return static_cast<double>(std::min(DirectMapping(histogram).bits, PaletteMapping(histogram).bits));
}

// The bits of all runs, if `zeros` fall at random among `others` and `padding` more come in gaps of their own.
double RunBits(double zeros, double others, double padding) {
  double best = zeros + others + padding;
  double longer = zeros / (zeros + others + 1);  // The chance that a run reaches 2^bits.
  for (int bits = 1; bits <= kMaxRunBits; ++bits) {
    longer *= longer;
    best = std::min(best, (others + 1) * (1 + bits + longer / (1 - longer)) + padding / (1 << bits));
  }
  return best;
}

// The bits that padding adds to `weights` real values, when it comes in gaps of `gap` zeros.
double PaddingBits(double weights, double padding, double gap, double bits_per_weight) {
  if (padding <= 0) return 0;
  const double as_indices = padding * std::max(1.0, bits_per_weight - 1.5);
  const double as_runs = std::min({weights + padding, 2 * weights + padding / 2, 4 * weights + padding / 8});
  const double as_slices = std::min(padding + 54 * padding / gap, padding / 8 + 96 * padding / gap);
  return std::min({as_indices, as_runs, as_slices});
}

double StandardStreamBits(const FilterShape& shape, const Tiling& tiling, const StreamChannels& channels,
                          double real_channels, const Statistics& statistics) {
  const double bits_per_weight = statistics.bits_per_weight;
  const auto taps = static_cast<double>(shape.height * shape.width);
  const auto lanes = static_cast<double>(channels.lanes);
  const auto depth = static_cast<double>(shape.input_depth);
  const auto group = static_cast<double>(tiling.group_depth);
  const auto grouped_depth = static_cast<double>(RoundUp(shape.input_depth, tiling.group_depth));
  const auto padded_depth = static_cast<double>(RoundUp(shape.input_depth, tiling.pass_depth));
  const auto padded_channels = static_cast<double>(channels.MicroBlocks()) * lanes;
  const double weights = real_channels * taps * depth;
  double bits = weights * bits_per_weight;

  // Each kind of padding, from the finest: in the last group, in the last microblock, whole groups, blank taps.
  const double part_group = depth - (grouped_depth - group);
  bits += PaddingBits(real_channels * taps * part_group, real_channels * taps * (group - part_group),
                      group - part_group, bits_per_weight);
  const double idle_lanes = padded_channels - real_channels;
  bits += PaddingBits(std::max(0.0, lanes - idle_lanes) * taps * depth, idle_lanes * taps * grouped_depth,
                      idle_lanes * group, bits_per_weight);
  const double idle_depth = padded_depth - grouped_depth;
  bits += PaddingBits(real_channels * taps * (static_cast<double>(tiling.pass_depth) - idle_depth),
                      padded_channels * taps * idle_depth, lanes * idle_depth, bits_per_weight);
  const double blanks = static_cast<double>(PaddedTaps(shape, tiling)) - taps;
  bits += PaddingBits(weights, padded_channels * blanks * padded_depth,
                      lanes * blanks * static_cast<double>(tiling.pass_depth), bits_per_weight);

  // Or the whole stream uses runs.
  const double non_zero = weights * (1 - statistics.zero_share);
  const double padding = static_cast<double>(SequenceLength(shape, tiling, channels)) - weights;
  return std::min(bits, non_zero * statistics.bits_per_non_zero + RunBits(weights - non_zero, non_zero, padding));
}

}  // namespace

Statistics Measure(const Filter& filter) {
  Statistics statistics;
  if (filter.values.empty()) return statistics;
  const Histogram all = Histogram::Of(filter.values);
  const auto total = static_cast<double>(all.total);
  const auto zeros = static_cast<double>(all.counts[0]);
  const double bits = IndexBits(all);
  // A few zeros hardly change the cost of the other values.
  const double non_zero_bits = zeros * 16 > total ? IndexBits(all.WithoutZeros()) : bits * (1 - zeros / total);
  statistics.bits_per_weight = std::min(bits, non_zero_bits + RunBits(zeros, total - zeros, 0)) / total;
  statistics.bits_per_non_zero = non_zero_bits / std::max(1.0, total - zeros);
  statistics.zero_share = zeros / total;
  statistics.distinct_values = static_cast<int>(all.used.size()) + (all.counts[0] == 0 ? 1 : 0);
  for (const int code : all.used) {
    statistics.min = std::min<int>(statistics.min, WeightOf(code));
    statistics.max = std::max<int>(statistics.max, WeightOf(code));
  }
  statistics.two_of_four_zero = IsTwoOfFourSparse(filter.values, filter.input_depth);
  return statistics;
}

bool CanUse(const target::Npu& npu, const Statistics& statistics, bool depthwise, target::WeightFormat format) {
  if (format == target::WeightFormat{}) return true;
  if (npu.isa != target::Isa::kU85 || depthwise || (format.sparse && !statistics.two_of_four_zero)) return false;
  return !format.fast || FastValueBits(statistics.distinct_values, statistics.min, statistics.max, format.sparse) != 0;
}

int64_t EstimateBytes(const target::Npu& npu, const Filter& filter, const Statistics& statistics, int64_t channel_count,
                      const Traversal& traversal) {
  int64_t bytes = 0;
  for (int core = 0; core < npu.cores; ++core) {
    bytes += RecordStreamBytes(npu, CeilDiv(channel_count - core, npu.cores), traversal);
  }
  // The streams are alike to within a channel, so the first stands for all.
  const FilterShape shape{channel_count, filter.height, filter.width, filter.input_depth};
  const Tiling tiling = TilingOf(npu, traversal);
  const StreamChannels channels = ChannelsOf(npu, channel_count, traversal, 0);
  if (traversal.format.fast) {
    const int bits = FastValueBits(statistics.distinct_values, statistics.min, statistics.max, traversal.format.sparse);
    return bytes + FastStreamBytes(SequenceLength(shape, tiling, channels) * npu.weight_streams, bits);
  }
  const double bits =
      StandardStreamBits(shape, tiling, channels, static_cast<double>(channel_count) / npu.weight_streams, statistics);
  const auto stream_bytes = static_cast<int64_t>(bits / 8 + kStreamOverheadBytes);
  return bytes + RoundUp(stream_bytes * npu.weight_streams, target::kAlignment);
}

}  // namespace markeb::weights
