// From the bytes of a command stream to its operations. The bytes are untrusted.
#pragma once

#include <vector>

#include "isa/tables.h"
#include "sim/operation.h"
#include "sim/register_file.h"
#include "support/status.h"

namespace markeb::sim {

// Yields one operation at a time, in constant memory:
//
//   Decoder decoder(npu, stream);
//   while (const Operation* operation = decoder.Next()) Use(*operation);
//   MARKEB_RETURN_IF_ERROR(decoder.status());
//
// An operation that decodes has sizes of 1 to 65536 (an input's: up to 2^19) and addresses and strides below 2^40, but
// may break any other rule: see CheckHazards.
class Decoder {
 public:
  Decoder(const target::Npu& npu, ByteSpan stream);

  // The next operation in the order of the bytes, valid until the next call. Null at the end and after a failure.
  const Operation* Next();
  // InvalidModel, with the byte offset, if a command has no meaning or the stream does not end with OP_STOP.
  const Status& status() const { return status_; }
  // Of the next command, or of the one that failed.
  int64_t offset() const { return offset_; }
  // As the last operation found them, those that it does not read included.
  const RegisterFile& registers() const { return registers_; }

  // Takes a branch.
  void Jump(int64_t target) { offset_ = target; }

 private:
  Status FindBranchTargets();
  Status Decode(const isa::Command& command);
  Status DecodeKernel(const isa::Command& command, RegisterReader& registers);

  const target::Npu& npu_;
  ByteSpan stream_;
  isa::CommandTable table_;
  RegisterFile registers_;
  std::vector<int64_t> branch_targets_;  // Sorted.
  int64_t offset_ = 0;
  Operation operation_;
  Status status_;
};

}  // namespace markeb::sim
