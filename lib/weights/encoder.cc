#include "weights/encoder.h"

#include "weights/bitstream.h"
#include "weights/fast_format.h"
#include "weights/ordering.h"
#include "weights/records.h"

namespace markeb::weights {
namespace {

// Runs `append` and returns the range of what it added.
template <typename Appender>
Range Appended(Bytes& bytes, Appender append) {
  const auto begin = static_cast<int64_t>(bytes.size());
  append();
  return {begin, static_cast<int64_t>(bytes.size())};
}

void AppendRecords(const target::Npu& npu, const Filter& filter, Range channels, const Traversal& traversal, int core,
                   Bytes& out) {
  const int64_t count = CeilDiv(channels.size() - core, npu.cores);
  const size_t start = out.size();
  out.resize(start + static_cast<size_t>(RecordStreamBytes(npu, count, traversal)));
  const RecordLayout layout = RecordLayoutOf(npu, traversal.wide_accumulator);
  for (int64_t n = 0; n < count; ++n) {
    const auto channel = static_cast<size_t>(channels.begin + core + n * npu.cores);
    StoreRecord(layout, {filter.biases[channel], filter.scales[channel]},
                out.data() + start + n * target::kScaleRecordBytes);
  }
}

// Puts a range of a filter's channels into the hardware's order.
class Sequencer {
 public:
  Sequencer(const target::Npu& npu, const Filter& filter, Range channels, const Traversal& traversal)
      : npu_(npu),
        traversal_(traversal),
        shape_{channels.size(), filter.height, filter.width, filter.input_depth},
        ordering_(npu, shape_, traversal),
        weights_(filter.values.data() + channels.begin * filter.height * filter.width * filter.input_depth) {}

  std::vector<int16_t> OfStream(int stream) const {
    const StreamChannels channels = ChannelsOf(npu_, shape_.output_depth, traversal_, stream);
    std::vector<int16_t> sequence(static_cast<size_t>(SequenceLength(shape_, ordering_.tiling(), channels)));
    ordering_.Walk(channels, [from = weights_, to = sequence.data()](int64_t position, int64_t offset, int64_t count) {
      CopyGroup(from + offset, count, to + position);
    });
    return sequence;
  }

  std::vector<int16_t> Merged() const {
    const int64_t turn = FastTurnLength(ordering_.tiling(), ChannelsOf(npu_, shape_.output_depth, traversal_, 0));
    std::vector<int16_t> merged;
    for (int stream = 0; stream < npu_.weight_streams; ++stream) {
      const std::vector<int16_t> sequence = OfStream(stream);
      merged.resize(sequence.size() * npu_.weight_streams);
      for (int64_t at = 0; at < static_cast<int64_t>(sequence.size()); at += turn) {
        std::copy_n(sequence.data() + at, turn, merged.data() + at * npu_.weight_streams + stream * turn);
      }
    }
    return merged;
  }

 private:
  const target::Npu& npu_;
  const Traversal& traversal_;
  FilterShape shape_;
  Ordering ordering_;
  const int16_t* weights_;
};

}  // namespace

Encoded Encode(const target::Npu& npu, const Filter& filter, Range channels, const Traversal& traversal, Parts parts,
               const std::function<bool()>& give_up) {
  const Sequencer sequencer(npu, filter, channels, traversal);
  Encoded encoded;
  Bytes& bytes = encoded.bytes;
  for (int stream = 0; stream < npu.weight_streams; ++stream) {
    if (stream < npu.cores && parts != Parts::kWeights) {
      encoded.scales.push_back(
          Appended(bytes, [&] { AppendRecords(npu, filter, channels, traversal, stream, bytes); }));
    }
    if (parts == Parts::kScales) continue;
    encoded.weights.push_back(Appended(bytes, [&] {
      if (traversal.format.fast) {
        if (stream == 0) AppendFastStream(sequencer.Merged(), traversal.format.sparse, bytes);
      } else if (const std::vector<int16_t> sequence = sequencer.OfStream(stream); !sequence.empty()) {
        AppendBitstream(sequence, bytes, give_up);
      }
    }));
  }
  return encoded;
}

}  // namespace markeb::weights
