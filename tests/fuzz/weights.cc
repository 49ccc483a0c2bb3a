// Input: a Header, then a weight stream. The same bytes are also taken as weights to encode and read back.
#include <algorithm>

#include "require.h"
#include "weights/bitstream.h"
#include "weights/decoder.h"

namespace markeb::fuzz {
namespace {

struct Header {
  uint8_t npu;
  uint8_t flags;
  uint8_t block;
  uint8_t output_depth;
  uint8_t kernel;
  uint8_t input_depth;
};

void Decode(const Header& header, ByteSpan stream) {
  const target::Npu& npu = target::AllNpus()[header.npu % target::AllNpus().size()];
  const auto flag = [&](int bit) { return (header.flags >> bit & 1) != 0; };
  const weights::Traversal traversal = {.depthwise = flag(0),
                                        .part_kernel_first = flag(1),
                                        .input_bytes = 1 + flag(2),
                                        .block_depth = 4 * (header.block & 31),
                                        .micro_block_depth = int64_t{4} << (header.block >> 5),
                                        .dilation_y = 1 + flag(3),
                                        .dilation_x = 1 + flag(4),
                                        .stride_y = 1 + flag(5),
                                        .stride_x = 1 + flag(5),
                                        .format = {flag(6), flag(7)}};
  const weights::FilterShape shape = {header.output_depth, header.kernel >> 4, header.kernel & 15, header.input_depth};
  const std::vector<ByteSpan> streams(npu.weight_streams, stream);
  if (const auto values = weights::DecodeWeights(npu, streams, shape, traversal); values.ok()) {
    Require(values->size() == shape.output_depth * shape.height * shape.width * shape.input_depth,
            "there is one value for each weight");
  }
  (void)weights::DecodeScales(npu, std::vector<ByteSpan>(npu.cores, stream), shape.output_depth, flag(2));
  (void)weights::ReadBitstream(stream, header.output_depth * 256 + header.input_depth);
}

void RoundTrip(const Header& header, ByteSpan bytes) {
  std::vector<int16_t> values;
  for (uint8_t byte : bytes) {
    if (byte < header.kernel) values.resize(values.size() + byte % 40);
    values.push_back(static_cast<int16_t>(std::clamp(static_cast<int8_t>(byte) * (header.npu % 3 + 1), -255, 255)));
  }
  Bytes stream;
  weights::AppendBitstream(values, stream);
  const auto decoded = weights::ReadBitstream(stream, std::ssize(values));
  Require(decoded.ok() && *decoded == values, "decoding gives back what was encoded");
  // A small change to a valid stream reaches further into the decoder than random bytes do.
  if (stream.empty()) return;
  stream[(header.output_depth * 256 + header.input_depth) % stream.size()] ^= header.flags;
  (void)weights::ReadBitstream(stream, std::ssize(values));
}

}  // namespace
}  // namespace markeb::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using markeb::fuzz::Header;
  if (size <= sizeof(Header)) return -1;
  const auto header = markeb::Load<Header>(data);
  const markeb::ByteSpan rest(data + sizeof header, data + size);
  markeb::fuzz::Decode(header, rest);
  markeb::fuzz::RoundTrip(header, rest);
  return 0;
}
