#include "packing/weight_stream.h"

#include "weights/plain_stream.h"
#include "weights/records.h"

namespace markeb::packing {
namespace {

Strided Part(const Strided& bytes, int64_t first, int64_t count) { return Sliced(bytes, {{first}, {1}}, {count}); }

// One core's channels: by blocks of outputs, blocks of inputs, micro-blocks, groups, outputs and inputs.
Strided InWeightOrder(const target::Npu& npu, const Strided& codes, int64_t block_depth, int core) {
  const int64_t outputs = codes.shape[1] / npu.cores;
  const int64_t depth = codes.shape[2];
  const int64_t block = block_depth / npu.cores;
  const int64_t lanes = npu.micro_block.c;
  const Strided own = Sliced(codes, {{0, core, 0}, {1, npu.cores, 1}}, {1, outputs, depth});
  return Transposed(*Reshaped(own, {outputs / block, block / lanes, lanes, depth / weights::kPlainInputBlock,
                                    weights::kPlainInputBlock / weights::kPlainGroup, weights::kPlainGroup}),
                    {0, 3, 1, 4, 2, 5});
}

Bytes Records(const target::Npu& npu, int64_t count, Scale scale) {
  Bytes bytes(weights::RecordStreamBytes(npu, count, {}));
  for (int64_t i = 0; i < count; ++i)
    weights::StoreRecord(npu.has.narrow_record, {0, scale}, &bytes[i * target::kScaleRecordBytes]);
  return bytes;
}

}  // namespace

StatusOr<WeightStream> WriteWeightStream(const target::Npu& npu, ir::ValueId value, const Strided& codes, Scale scale,
                                         KernelList& list) {
  const int64_t outputs = codes.shape[1];
  const int64_t count = outputs / npu.cores * codes.shape[2];
  if (npu.has.matmul || outputs % kBrickDepth != 0 || codes.shape[2] % weights::kPlainInputBlock != 0 ||
      count > weights::kMaxPlainCount) {
    return Unsupported("a matrix of %dx%d cannot be written as this NPU's weights", outputs, codes.shape[2]);
  }
  const Strided records = list.AddConstant(value, Records(npu, outputs / npu.cores, scale));
  const Strided header = list.AddConstant(value, weights::PlainHeader(count));
  const Strided end = list.AddConstant(value, weights::PlainEnd());
  const StreamedWeights layout{outputs % (2 * kBrickDepth) == 0 ? 2 * kBrickDepth : kBrickDepth, records.shape[0],
                               count + target::kAlignment};
  const int64_t all_weight_bytes = npu.cores * layout.weight_bytes;

  const Strided streams = list.AddScratch(value, all_weight_bytes);
  for (int core = 0; core < npu.cores; ++core) {
    const Strided stream = Part(streams, core * layout.weight_bytes, layout.weight_bytes);
    const Strided ordered = InWeightOrder(npu, codes, layout.block_depth, core);
    // The header takes the place of the first code.
    const int64_t first = header.shape[0] - 1;
    MARKEB_RETURN_IF_ERROR(list.AddCopy(ordered, *Reshaped(Part(stream, first, count), ordered.shape)));
    MARKEB_RETURN_IF_ERROR(list.AddCopy(header, Part(stream, 0, header.shape[0])));
    MARKEB_RETURN_IF_ERROR(list.AddCopy(end, Part(stream, first + count, end.shape[0])));
  }

  const Strided place = list.AddScratch(value, npu.cores * layout.record_bytes + all_weight_bytes);
  for (int core = 0; core < npu.cores; ++core)
    MARKEB_RETURN_IF_ERROR(list.AddDma(records, Part(place, core * layout.record_bytes, layout.record_bytes)));
  MARKEB_RETURN_IF_ERROR(list.AddDma(streams, Part(place, npu.cores * layout.record_bytes, all_weight_bytes)));
  return WeightStream{place, layout};
}

}  // namespace markeb::packing
