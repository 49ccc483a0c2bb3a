// The order in which the hardware reads a filter. The encoder and the decoder walk it alike.
#pragma once

#include <algorithm>
#include <vector>

#include "weights/decoder.h"

namespace markeb::weights {

// How the input channels and the taps are cut up.
struct Tiling {
  int64_t input_block = 1;
  int64_t pass_depth = 1;    // Passes that start beyond the last input channel are left out.
  int64_t group_depth = 1;   // Every group of a pass is there, even one that is all padding.
  int64_t tap_rounding = 1;  // A sub-kernel's taps are padded to a multiple of this,
  int64_t extra_blanks = 0;  // and each such multiple is followed by this many more blanks.
  int64_t sub_kernel_height = 8;
  int64_t sub_kernel_width = 8;
};

Tiling TilingOf(const target::Npu& npu, const Traversal& traversal);

// The output channels of one stream. A core of the U65-512 sees every other channel as a filter of its own, while a
// U85 deals each microblock to its streams four channels at a time.
struct StreamChannels {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;
  int64_t block_depth = 0;
  int64_t micro_block_depth = 0;
  int64_t lanes = 0;  // How many channels of each microblock the stream holds.
  int64_t first_lane = 0;
  int64_t lane_gap = 0;  // Skipped after every four lanes.

  int64_t MicroBlocks() const;
};

StreamChannels ChannelsOf(const target::Npu& npu, int64_t output_depth, const Traversal& traversal, int stream);

// The entries of all sub-kernels' tap lists, blanks included.
int64_t PaddedTaps(const FilterShape& shape, const Tiling& tiling);
// The values in one stream, padding included.
int64_t SequenceLength(const FilterShape& shape, const Tiling& tiling, const StreamChannels& channels);
// The fast decoder reads the streams' sequences as one, this many values from each in turn.
int64_t FastTurnLength(const Tiling& tiling, const StreamChannels& channels);

class Ordering {
 public:
  Ordering(const target::Npu& npu, const FilterShape& shape, const Traversal& traversal);

  const Tiling& tiling() const { return tiling_; }

  // Calls copy(position, offset, count) for each run of weights, in order: `count` values at `position` in the stream's
  // sequence are those at `offset` in [output][y][x][input]. What it skips is padding.
  template <typename Copy>
  void Walk(const StreamChannels& channels, Copy copy) const {
    const int64_t input_blocks = (shape_.input_depth + tiling_.input_block - 1) / tiling_.input_block;
    int64_t position = 0;
    bool descending = false;
    for (int64_t block = 0; block < channels.count; block += channels.block_depth) {
      const Range outputs{block, std::min(block + channels.block_depth, channels.count)};
      for (int64_t n = 0; n < input_blocks; ++n) {
        const int64_t begin = (descending ? input_blocks - 1 - n : n) * tiling_.input_block;
        const int64_t end = std::min(begin + tiling_.input_block, shape_.input_depth);
        for (const TapList& taps : sub_kernels_) {
          for (int64_t pass = begin; pass < end; pass += tiling_.pass_depth) {
            position = WalkPass(channels, outputs, taps, pass, position, copy);
          }
        }
      }
      descending = alternates_ && !descending;
    }
  }

 private:
  using TapList = std::vector<int64_t>;  // Each is y * width + x, or kBlank.
  static constexpr int64_t kBlank = -1;

  TapList ListTaps(Range rows, Range columns, int64_t stride_y, int64_t stride_x, bool snake) const;

  template <typename Copy>
  int64_t WalkPass(const StreamChannels& channels, Range outputs, const TapList& taps, int64_t pass, int64_t position,
                   Copy& copy) const {
    const int64_t depth = shape_.input_depth;
    const int64_t channel_size = shape_.height * shape_.width * depth;
    const int64_t group_depth = tiling_.group_depth;
    const int64_t pass_end = pass + tiling_.pass_depth;
    for (int64_t micro_block = outputs.begin; micro_block < outputs.end; micro_block += channels.micro_block_depth) {
      for (const int64_t tap : taps) {
        for (int64_t group = pass; group < pass_end; group += group_depth, position += channels.lanes * group_depth) {
          if (tap == kBlank || group >= depth) continue;
          const int64_t count = std::min(group_depth, depth - group);
          for (int64_t lane = 0; lane < channels.lanes; ++lane) {
            const int64_t output = micro_block + channels.first_lane + lane + (lane >> 2) * channels.lane_gap;
            if (output >= channels.count) break;
            copy(position + lane * group_depth,
                 (channels.first + output * channels.step) * channel_size + tap * depth + group, count);
          }
        }
      }
    }
    return position;
  }

  FilterShape shape_;
  Tiling tiling_;
  bool alternates_;  // The U85 takes the input blocks backwards in every second output block.
  std::vector<TapList> sub_kernels_;
};

// std::copy_n, without a call to memmove for the usual group of eight.
inline void CopyGroup(const int16_t* from, int64_t count, int16_t* to) {
  if (count == 8) {
    std::memcpy(to, from, 8 * sizeof(int16_t));
    return;
  }
  for (int64_t i = 0; i < count; ++i) to[i] = from[i];
}

}  // namespace markeb::weights
