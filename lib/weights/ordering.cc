#include "weights/ordering.h"

#include "support/math.h"

namespace markeb::weights {
namespace {

Tiling U55Tiling(const Traversal& traversal) {
  const bool wide = traversal.input_bytes > 1;
  if (traversal.depthwise) return {.tap_rounding = 4};
  if (traversal.part_kernel_first) {
    return {.input_block = 16, .pass_depth = 8, .group_depth = 8, .tap_rounding = wide ? 2 : 4};
  }
  const int64_t depth = wide ? 16 : 32;
  return {.input_block = depth, .pass_depth = depth, .group_depth = 8};
}

Tiling U85Tiling(int macs, const Traversal& traversal) {
  const bool wide = traversal.input_bytes > 1;
  const bool sparse = traversal.format.sparse;
  if (traversal.depthwise) {
    if (macs >= 1024) return {.tap_rounding = 10, .extra_blanks = 6};
    return {.tap_rounding = 10, .extra_blanks = wide || macs == 512 ? 2 : 0};
  }
  const int64_t group = sparse ? 16 : 8;
  if (traversal.part_kernel_first) {
    return {.input_block = 16,
            .pass_depth = wide && !sparse ? 8 : 16,
            .group_depth = group,
            .tap_rounding = wide || sparse ? 10 : 5};
  }
  int64_t depth = 64;
  if (sparse && !wide) depth = 128;
  if (!sparse && macs <= 256 && traversal.micro_block_depth == 16) depth = 32;
  return {.input_block = depth, .pass_depth = depth, .group_depth = group};
}

int64_t TapListLength(int64_t taps, const Tiling& tiling) {
  return CeilDiv(taps, tiling.tap_rounding) * (tiling.tap_rounding + tiling.extra_blanks);
}

}  // namespace

Tiling TilingOf(const target::Npu& npu, const Traversal& traversal) {
  Tiling tiling = npu.isa == target::Isa::kU85 ? U85Tiling(npu.macs, traversal) : U55Tiling(traversal);
  tiling.sub_kernel_height = 8 / traversal.dilation_y;
  tiling.sub_kernel_width = 8 / traversal.dilation_x;
  return tiling;
}

int64_t StreamChannels::MicroBlocks() const {
  if (count == 0) return 0;
  return count / block_depth * CeilDiv(block_depth, micro_block_depth) +
         CeilDiv(count % block_depth, micro_block_depth);
}

StreamChannels ChannelsOf(const target::Npu& npu, int64_t output_depth, const Traversal& traversal, int stream) {
  if (npu.isa == target::Isa::kU85) {
    return {.count = output_depth,
            .block_depth = traversal.block_depth,
            .micro_block_depth = traversal.micro_block_depth,
            .lanes = traversal.micro_block_depth / npu.weight_streams,
            .first_lane = int64_t{4} * stream,
            .lane_gap = int64_t{4} * (npu.weight_streams - 1)};
  }
  return {.first = stream,
          .step = npu.cores,
          .count = CeilDiv(output_depth - stream, npu.cores),
          .block_depth = CeilDiv(traversal.block_depth - stream, npu.cores),
          .micro_block_depth = npu.micro_block.c,
          .lanes = npu.micro_block.c};
}

int64_t PaddedTaps(const FilterShape& shape, const Tiling& tiling) {
  const int64_t height = tiling.sub_kernel_height;
  const int64_t width = tiling.sub_kernel_width;
  const auto band = [&](int64_t rows) {
    return shape.width / width * TapListLength(rows * width, tiling) +
           TapListLength(rows * (shape.width % width), tiling);
  };
  return shape.height / height * band(height) + band(shape.height % height);
}

int64_t SequenceLength(const FilterShape& shape, const Tiling& tiling, const StreamChannels& channels) {
  return channels.MicroBlocks() * channels.lanes * PaddedTaps(shape, tiling) *
         RoundUp(shape.input_depth, tiling.pass_depth);
}

int64_t FastTurnLength(const Tiling& tiling, const StreamChannels& channels) {
  return channels.lanes * tiling.pass_depth * tiling.tap_rounding;
}

Ordering::Ordering(const target::Npu& npu, const FilterShape& shape, const Traversal& traversal)
    : shape_(shape), tiling_(TilingOf(npu, traversal)), alternates_(npu.isa == target::Isa::kU85) {
  const bool u85 = npu.isa == target::Isa::kU85;
  const bool phased = u85 && (traversal.depthwise || traversal.part_kernel_first);
  const int64_t down = CeilDiv(shape.height, tiling_.sub_kernel_height);
  const int64_t across = CeilDiv(shape.width, tiling_.sub_kernel_width);
  for (int64_t n = 0; n < down * across; ++n) {
    // Sub-kernels go row by row on a U55, column by column on a U85.
    const int64_t y = (u85 ? n % down : n / across) * tiling_.sub_kernel_height;
    const int64_t x = (u85 ? n / down : n % across) * tiling_.sub_kernel_width;
    sub_kernels_.push_back(ListTaps({y, std::min(y + tiling_.sub_kernel_height, shape.height)},
                                    {x, std::min(x + tiling_.sub_kernel_width, shape.width)},
                                    phased ? traversal.stride_y : 1, phased ? traversal.stride_x : 1, u85));
  }
}

// Taps that lie a stride apart form a phase and come together. A snake takes every second row of a phase backwards.
Ordering::TapList Ordering::ListTaps(Range rows, Range columns, int64_t stride_y, int64_t stride_x, bool snake) const {
  TapList list;
  int64_t entries = 0;
  const auto add = [&](int64_t tap) {
    list.push_back(tap);
    if (++entries % tiling_.tap_rounding == 0) list.insert(list.end(), tiling_.extra_blanks, kBlank);
  };
  for (int64_t top = rows.begin; top < std::min(rows.begin + stride_y, rows.end); ++top) {
    for (int64_t left = columns.begin; left < std::min(columns.begin + stride_x, columns.end); ++left) {
      const int64_t count = CeilDiv(columns.end - left, stride_x);
      bool backwards = false;
      for (int64_t y = top; y < rows.end; y += stride_y) {
        for (int64_t n = 0; n < count; ++n) add(y * shape_.width + left + (backwards ? count - 1 - n : n) * stride_x);
        backwards = snake && !backwards;
      }
    }
  }
  while (entries % tiling_.tap_rounding != 0) add(kBlank);
  return list;
}

}  // namespace markeb::weights
