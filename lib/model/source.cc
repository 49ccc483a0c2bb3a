#include "model/source.h"

#include "isa/registers.h"

namespace markeb::model {

Notes Source::MakeNotes() const {
  Notes notes = {
      .has_new_edges = has_new_edges, .added_outputs = added_outputs, .keeps_inputs = request.options.keep_inputs};
  notes.SetTarget(request.target);
  return notes;
}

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
