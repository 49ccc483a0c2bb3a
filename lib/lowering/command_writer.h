// From NPU operations to registers, waits and block dependencies.
#pragma once

#include <memory>

#include "lowering/npu_operation.h"
#include "support/bytes.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::lowering {

// The bytes that `npu` needs in its table memory for `stage`; none if it needs no table.
Bytes TableImage(const target::Npu& npu, const OutputStage& stage);

// Writes one command stream. It loads tables itself, and derives every wait from the bytes that operations touch.
class CommandWriter {
 public:
  // If the I/O regions may coincide, all work ends before the first write to the output region.
  static std::unique_ptr<CommandWriter> Create(const target::Npu& npu, int max_block_dependency,
                                               bool io_regions_may_coincide = false);
  virtual ~CommandWriter() = default;

  // Fails, as Unsupported with the value and the rule, if a register cannot hold a value or the operation would leave
  // the envelope.
  virtual Status Add(const NpuOperation& operation) = 0;
  virtual int64_t size_bytes() const = 0;
  // Ends the stream.
  virtual Bytes Finish() = 0;
};

}  // namespace markeb::lowering
