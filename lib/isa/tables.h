// Which commands each NPU has, with their names and the bits that they may set.
#pragma once

#include <array>
#include <span>

#include "isa/command.h"
#include "target/npu.h"

namespace markeb::isa {

enum class CommandKind : uint8_t {
  kOperation,  // Starts, waits or branches; the others set a register.
  kNumber,
  kSignedNumber,
  kFields,
  kAddress,
  kStride,
  kScale,
};

struct CommandInfo {
  Code code;
  const char* name;  // Arm's, without the NPU_ and NPU_SET_ prefixes.
  CommandKind kind;
  uint16_t parameter_mask;
  uint32_t payload_mask = 0xFFFFFFFF;
};

class CommandTable {
 public:
  explicit CommandTable(const target::Npu& npu);

  // Null if the NPU has no such command.
  const CommandInfo* Find(Code code) const {
    const CommandInfo* info = slots_[SlotOf(code)];
    return info != nullptr && info->code == code ? info : nullptr;
  }

 private:
  std::array<const CommandInfo*, kSlotCount> slots_ = {};
};

namespace u55 {
std::span<const CommandInfo> Commands();
std::span<const CommandInfo> U65Commands();  // In addition.
}  // namespace u55

namespace u85 {
std::span<const CommandInfo> Commands();
}  // namespace u85

}  // namespace markeb::isa
