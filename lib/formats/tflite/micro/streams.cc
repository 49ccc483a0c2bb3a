#include "formats/tflite/micro/streams.h"

#include "isa/registers.h"
#include "support/geometry.h"

namespace markeb::tflite {

StatusOr<std::vector<Stream>> FindStreams(const Model& model) {
  std::vector<Stream> streams;
  // Operators may share one payload, so a small file could otherwise ask for any amount of work.
  int64_t total_bytes = 0;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const Subgraph& subgraph = model.subgraphs[s];
    for (int i = 0; i < std::ssize(subgraph.operators); ++i) {
      const Operator& op = subgraph.operators[i];
      if (!IsNpuOperator(op)) continue;
      MARKEB_ASSIGN_OR_RETURN(NpuOperatorView view, ViewNpuOperator(subgraph, op));
      const StatusOr<isa::Payload> payload = isa::ParsePayload(view.payload);
      if (!payload.ok()) return Prefixed(payload.status(), Describe(subgraph, op));
      total_bytes += std::ssize(view.payload);
      if (total_bytes > 4 * isa::kMaxStreamBytes) return LimitExceeded("the limit for all command streams is 64 MiB");
      streams.push_back({{s, i, view.payload, *payload}, view, payload->options.separate_io_regions});
    }
  }
  return streams;
}

// Without a fast region, compilers repeat the arena's tensor, or add an unused one of its size or of the least size.
int64_t FastBytes(const Subgraph& subgraph, const Stream& stream) {
  const NpuOperatorView& view = stream.view;
  if (view.fast_scratch == view.scratch) return 0;
  if (FastScratchHasRoom(subgraph, stream)) return view.fast_scratch_bytes;
  const bool stands_in = view.fast_scratch_bytes <= target::kAlignment ||
                         (view.fast_scratch_bytes == view.scratch_bytes && !model::WritesFastRegion(stream));
  return stands_in ? 0 : view.fast_scratch_bytes;
}

bool FastScratchHasRoom(const Subgraph& subgraph, const Stream& stream) {
  const auto bytes = [&](int tensor) {
    return Range{subgraph.tensors[tensor].arena_offset,
                 subgraph.tensors[tensor].arena_offset + subgraph.tensors[tensor].ByteSize()};
  };
  return !bytes(stream.view.fast_scratch).Meets(bytes(stream.view.scratch));
}

}  // namespace markeb::tflite
