#include "model/source.h"

#include "isa/registers.h"

namespace markeb::model {

StatusOr<Bytes> Source::Wrap(ByteSpan commands, int64_t fast_bytes) const {
  Bytes stop;
  isa::AppendCommand(stop, isa::ShortCommand(isa::kOpStop, isa::kStopMask));
  const isa::PayloadOptions cop2 = {.format = isa::PayloadFormat::kCop2,
                                    .separate_io_regions = request.options.separate_io_regions,
                                    .fast_memory_bytes = fast_bytes};
  return isa::WritePayload(request.target.npu, commands.empty() ? stop : commands,
                           request.options.cop2 ? cop2 : isa::PayloadOptions());
}

}  // namespace markeb::model
