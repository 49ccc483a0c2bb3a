#include "weights/decoder.h"

#include <algorithm>

#include "support/math.h"
#include "weights/bitstream.h"
#include "weights/fast_format.h"
#include "weights/ordering.h"
#include "weights/records.h"
#include "weights/sparsity.h"

namespace markeb::weights {
namespace {

using Sequences = std::vector<std::vector<int16_t>>;

constexpr bool Within(int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; }

Status CheckTraversal(const target::Npu& npu, int64_t output_depth, const Traversal& traversal) {
  if (!Within(traversal.dilation_y, 1, 2) || !Within(traversal.dilation_x, 1, 2) ||
      !Within(traversal.stride_y, 1, target::kMaxAxis) || !Within(traversal.stride_x, 1, target::kMaxAxis)) {
    return InvalidModel("the weights' stride or dilation is out of range");
  }
  const bool u85 = npu.isa == target::Isa::kU85;
  if (traversal.format != target::WeightFormat{} && (!u85 || traversal.depthwise)) {
    return InvalidModel("only a U85's convolutions take fast or sparse weights");
  }
  const int64_t micro_block = u85 ? traversal.micro_block_depth : npu.micro_block.c * npu.cores;
  if (u85 && (!Within(micro_block, 1, 256) || micro_block % (int64_t{4} * npu.weight_streams) != 0)) {
    return InvalidModel("%s has no microblock of depth %d", npu.name, micro_block);
  }
  if (!Within(traversal.block_depth, 1, target::kMaxAxis) ||
      (traversal.block_depth < output_depth && traversal.block_depth % micro_block != 0)) {
    return InvalidModel("block depth %d neither covers all %d channels nor is a multiple of %d", traversal.block_depth,
                        output_depth, micro_block);
  }
  return OkStatus();
}

// After this, no size that follows from the shape can overflow or dwarf the streams.
Status CheckShape(const FilterShape& shape, bool depthwise, std::span<const ByteSpan> streams) {
  const int64_t axes[] = {shape.output_depth, shape.height, shape.width, shape.input_depth};
  for (const int64_t axis : axes) {
    if (!Within(axis, 1, target::kMaxAxis)) return InvalidModel("a filter has an axis of %d", axis);
  }
  if (depthwise && shape.input_depth != 1) return InvalidModel("a depthwise filter has more than one input channel");
  int64_t bytes = 0;
  for (const ByteSpan stream : streams) bytes += static_cast<int64_t>(stream.size());
  const std::optional<int64_t> count = CheckedProduct(axes);
  if (!count || *count > bytes * kMaxValuesPerByte || *count > std::numeric_limits<int32_t>::max() / 4) {
    return InvalidModel("%d bytes of weights cannot hold a filter of %dx%dx%dx%d", bytes, shape.output_depth,
                        shape.height, shape.width, shape.input_depth);
  }
  return OkStatus();
}

StatusOr<Sequences> ReadStandard(const target::Npu& npu, std::span<const ByteSpan> streams, const FilterShape& shape,
                                 const Traversal& traversal) {
  const Tiling tiling = TilingOf(npu, traversal);
  Sequences sequences(streams.size());
  for (int s = 0; s < npu.weight_streams; ++s) {
    const int64_t length = SequenceLength(shape, tiling, ChannelsOf(npu, shape.output_depth, traversal, s));
    if (length == 0 && streams[s].empty()) continue;
    MARKEB_ASSIGN_OR_RETURN(sequences[s], ReadBitstream(streams[s], length));
  }
  return sequences;
}

StatusOr<Sequences> ReadFast(const target::Npu& npu, std::span<const ByteSpan> streams, const FilterShape& shape,
                             const Traversal& traversal) {
  for (const ByteSpan stream : streams.subspan(1)) {
    if (!stream.empty()) return InvalidModel("the fast weight decoder reads one stream, but several have a length");
  }
  const Tiling tiling = TilingOf(npu, traversal);
  const StreamChannels channels = ChannelsOf(npu, shape.output_depth, traversal, 0);
  const int64_t length = SequenceLength(shape, tiling, channels) * npu.weight_streams;
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> merged,
                          ReadFastStream(streams[0], length, traversal.format.sparse));
  Sequences sequences(streams.size());
  const int64_t turn = FastTurnLength(tiling, channels);
  for (int64_t n = 0; n * turn < length; ++n) {
    std::vector<int16_t>& sequence = sequences[static_cast<size_t>(n % npu.weight_streams)];
    sequence.insert(sequence.end(), merged.data() + n * turn, merged.data() + (n + 1) * turn);
  }
  return sequences;
}

int64_t CountNonZero(const std::vector<int16_t>& values) {
  return static_cast<int64_t>(values.size()) - std::count(values.begin(), values.end(), 0);
}

}  // namespace

StatusOr<std::vector<int16_t>> DecodeWeights(const target::Npu& npu, std::span<const ByteSpan> streams,
                                             const FilterShape& shape, const Traversal& traversal) {
  if (streams.size() != static_cast<size_t>(npu.weight_streams)) {
    return InvalidArgument("%s has %d weight streams, not %d", npu.name, npu.weight_streams, streams.size());
  }
  MARKEB_RETURN_IF_ERROR(CheckShape(shape, traversal.depthwise, streams));
  MARKEB_RETURN_IF_ERROR(CheckTraversal(npu, shape.output_depth, traversal));
  MARKEB_ASSIGN_OR_RETURN(const Sequences sequences, traversal.format.fast
                                                         ? ReadFast(npu, streams, shape, traversal)
                                                         : ReadStandard(npu, streams, shape, traversal));

  std::vector<int16_t> weights(
      static_cast<size_t>(shape.output_depth * shape.height * shape.width * shape.input_depth));
  const Ordering ordering(npu, shape, traversal);
  int64_t non_zero = 0;
  for (int s = 0; s < npu.weight_streams; ++s) {
    const int16_t* sequence = sequences[s].data();
    ordering.Walk(ChannelsOf(npu, shape.output_depth, traversal, s),
                  [&](int64_t position, int64_t offset, int64_t count) {
                    CopyGroup(sequence + position, count, weights.data() + offset);
                  });
    non_zero += CountNonZero(sequences[s]);
  }
  if (non_zero != CountNonZero(weights)) return InvalidModel("the weight stream's padding is not zero");
  if (traversal.format.sparse && !IsTwoOfFourSparse(weights, shape.input_depth)) {
    return InvalidModel("weights marked as sparse need two zeros in every four, and magnitudes up to 127");
  }
  return weights;
}

StatusOr<std::vector<ScaleRecord>> DecodeScales(const target::Npu& npu, std::span<const ByteSpan> streams,
                                                int64_t output_depth, bool wide_accumulator) {
  if (streams.size() != static_cast<size_t>(npu.cores) || !Within(output_depth, 1, target::kMaxAxis)) {
    return InvalidArgument("%s cannot read %d channels from %d scale streams", npu.name, output_depth, streams.size());
  }
  const RecordLayout layout = RecordLayoutOf(npu, wide_accumulator);
  std::vector<ScaleRecord> records;
  for (int64_t channel = 0; channel < output_depth; ++channel) {
    const ByteSpan stream = streams[static_cast<size_t>(channel % npu.cores)];
    const int64_t offset = channel / npu.cores * target::kScaleRecordBytes;
    if (offset + target::kScaleRecordBytes > static_cast<int64_t>(stream.size())) {
      return InvalidModel("a scale stream of %d bytes has no record for channel %d", stream.size(), channel);
    }
    records.push_back(LoadRecord(layout, stream.data() + offset));
  }
  return records;
}

}  // namespace markeb::weights
