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

struct Options {
  int max_block_dependency = 7;
  bool is_serial = false;                // Each operation, or chain, ends before the next one starts.
  bool io_regions_may_coincide = false;  // All work then ends before the first write to the output region.
};

// Writes one command stream. It loads tables itself, and derives every wait from the bytes that operations touch.
class CommandWriter {
 public:
  static std::unique_ptr<CommandWriter> Create(const target::Npu& npu, const Options& options);
  virtual ~CommandWriter() = default;

  // Fails, as Unsupported with the value and the rule, if a register cannot hold a value or the operation would leave
  // the envelope.
  virtual Status Add(const NpuOperation& operation) = 0;
  virtual int64_t size_bytes() const = 0;
  // Ends the stream.
  virtual Bytes Finish() = 0;
};

}  // namespace markeb::lowering
