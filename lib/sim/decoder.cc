#include "sim/decoder.h"

#include <algorithm>

#include "isa/u85/registers.h"

namespace markeb::sim {

Decoder::Decoder(const target::Npu& npu, ByteSpan stream) : npu_(npu), stream_(stream), table_(npu) {
  if (stream.empty() || stream.size() % 4 != 0 || std::ssize(stream) > isa::kMaxStreamBytes) {
    status_ = InvalidModel("the command stream has %d bytes; it must be 1 to 4,194,304 words", stream.size());
  } else if (npu.isa == target::Isa::kU85) {
    status_ = FindBranchTargets();
  }
}

Status Decoder::FindBranchTargets() {
  int64_t at = 0;
  while (const auto command = isa::ReadCommand(stream_, at)) {
    if (command->code == isa::u85::kOpBranch) branch_targets_.push_back(command->payload);
    at += command->size_bytes();
  }
  if (branch_targets_.empty()) return OkStatus();
  std::sort(branch_targets_.begin(), branch_targets_.end());
  at = 0;
  for (int64_t target : branch_targets_) {
    for (auto command = isa::ReadCommand(stream_, at); command && at < target;
         command = isa::ReadCommand(stream_, at)) {
      at += command->size_bytes();
    }
    if (at != target || at >= std::ssize(stream_)) {
      return InvalidModel("a branch goes to byte 0x%x, where no command starts", target);
    }
  }
  return OkStatus();
}

const Operation* Decoder::Next() {
  while (status_.ok() && offset_ < std::ssize(stream_)) {
    // Which way a target was reached is not known in advance, so nothing may be assumed there.
    if (std::binary_search(branch_targets_.begin(), branch_targets_.end(), offset_)) registers_.ForgetAll();
    const std::optional<isa::Command> command = isa::ReadCommand(stream_, offset_);
    const isa::CommandInfo* info = command ? table_.Find(command->code) : nullptr;
    if (!command) {
      status_ = InvalidModel("the stream ends inside a command");
    } else if (info == nullptr) {
      status_ = InvalidModel("an %s has no command 0x%04x", npu_.name, command->code);
    } else if ((command->parameter & ~info->parameter_mask) != 0 || (command->payload & ~info->payload_mask) != 0) {
      status_ = InvalidModel("%s sets reserved bits", info->name);
    } else if ((command->code == isa::kOpStop) != (offset_ + command->size_bytes() == std::ssize(stream_))) {
      status_ = InvalidModel("OP_STOP must be the last command, and only that");
    } else if (info->kind != isa::CommandKind::kOperation || command->code == isa::kOpPmuMask) {
      registers_.Write(*command);
      offset_ += command->size_bytes();
      continue;
    } else if (status_ = Decode(*command); status_.ok()) {
      offset_ += command->size_bytes();
      return &operation_;
    }
    status_ = WithContext(status_, "stream byte 0x%x", offset_);
  }
  return nullptr;
}

Status Decoder::Decode(const isa::Command& command) {
  operation_.offset = offset_;
  operation_.unwritten.reset();
  operation_.unknown_setting = nullptr;
  RegisterReader registers(npu_, registers_, operation_);
  switch (command.code) {
    case isa::kOpStop:
      operation_.action = Stop{};
      return OkStatus();
    case isa::kOpIrq:
      return InvalidModel("Arm's driver takes OP_IRQ for a failure");
    case isa::kOpDmaWait:
    case isa::kOpKernelWait:
      operation_.action = Wait{command.code == isa::kOpDmaWait, command.parameter};
      return OkStatus();
    case isa::u85::kOpBranch:
      operation_.action = Branch{command.parameter != 0, command.payload};
      return OkStatus();
    case isa::kOpDmaStart: {
      MARKEB_ASSIGN_OR_RETURN(operation_.action,
                              npu_.isa == target::Isa::kU85 ? u85::DecodeDma(registers) : u55::DecodeDma(registers));
      return OkStatus();
    }
    default:
      return DecodeKernel(command, registers);
  }
}

Status Decoder::DecodeKernel(const isa::Command& command, RegisterReader& registers) {
  Kernel& kernel = operation_.action.emplace<Kernel>();
  if (npu_.isa == target::Isa::kU55) return u55::DecodeKernel(command, registers, kernel);
  MARKEB_RETURN_IF_ERROR(u85::DecodeKernel(command, registers, kernel));
  for (const FeatureMap* map : {&kernel.ifm, &kernel.ifm2, &kernel.ofm}) {
    if (map->storage == Storage::kChained) u85::ForgetChainRegisters(registers_);
  }
  return OkStatus();
}

}  // namespace markeb::sim
