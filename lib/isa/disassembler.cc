#include "isa/disassembler.h"

#include "isa/tables.h"
#include "isa/u55/registers.h"
#include "isa/u85/registers.h"
#include "support/format.h"

namespace markeb::isa {
namespace {

// Indexed by the operation's parameter. The U55's elementwise modes are the first ten of the U85's.
constexpr const char* kPoolModes[] = {"MAX", "AVERAGE", "REDUCE_SUM", "SUM", "NONE", "MIN", "ARGMAX_X", "ARGMAX_Y"};
constexpr const char* kResizeModes[] = {"BILINEAR", "REPLICATE", "NEAREST"};
constexpr const char* kArithmeticModes[] = {"MUL", "ADD", "SUB", "MIN", "MAX", "LRELU",
                                            "ABS", "CLZ", "SHR", "SHL", "LSR", "DIV"};
constexpr const char* kComparisonModes[] = {"CMP_EQ", "CMP_NE", "CMP_GE", "CMP_GT"};
constexpr const char* kBitwiseModes[] = {"AND", "OR", "XOR", "NOT"};

const char* Pick(std::span<const char* const> names, int index) {
  return index >= 0 && index < std::ssize(names) ? names[index] : nullptr;
}

const char* ModeName(const Command& command, bool is_u85) {
  const int mode = command.parameter;
  if (command.code == kOpPool) return Pick(std::span(kPoolModes).first(is_u85 ? 8 : 3), mode);
  if (command.code == u85::kOpResize) return Pick(kResizeModes, mode);
  if (command.code != kOpElementwise) return nullptr;
  if (!is_u85) return Pick(std::span(kArithmeticModes).first(10), mode);
  using enum u85::ElementwiseMode;
  if (mode == static_cast<int>(kAndNot)) return "AND_NOT";
  if (mode >= static_cast<int>(kAnd)) return Pick(kBitwiseModes, mode - static_cast<int>(kAnd));
  if (mode >= static_cast<int>(kEqual)) return Pick(kComparisonModes, mode - static_cast<int>(kEqual));
  return Pick(kArithmeticModes, mode);
}

std::string OperationValue(const Command& command, const CommandInfo& info, bool is_u85) {
  if (const char* mode = ModeName(command, is_u85)) return safe::StrFormat(" %s", mode);
  if (command.code == u85::kOpBranch) {
    return safe::StrFormat(" %s 0x%x", command.parameter != 0 ? "if set" : "always", command.payload);
  }
  if (command.code == kOpConv && info.parameter_mask != 0) return command.parameter != 0 ? " IFM2 weights" : "";
  return info.parameter_mask == 0 ? "" : safe::StrFormat(" %d", command.parameter);
}

std::string ScaleValue(const Command& command, bool is_u85) {
  std::string text = safe::StrFormat(" %d shift %d", command.payload, kScaleShift.Get(command.parameter));
  if (is_u85) {
    safe::StrAppendFormat(&text, " dbl_rnd %d rounding %d", u85::kScaleDoubleRound.Get(command.parameter),
                          u85::kScaleRounding.Get(command.parameter));
  }
  return text;
}

std::string Value(const target::Npu& npu, const Command& command, const CommandInfo& info) {
  const bool is_u85 = npu.isa == target::Isa::kU85;
  const bool long_form = HasPayload(command.code);
  switch (info.kind) {
    case CommandKind::kOperation:
      return OperationValue(command, info, is_u85);
    case CommandKind::kNumber:
      return safe::StrFormat(" %d", long_form ? command.payload : command.parameter);
    case CommandKind::kSignedNumber:
      return safe::StrFormat(
          " %d", long_form ? static_cast<int32_t>(command.payload) : static_cast<int16_t>(command.parameter));
    case CommandKind::kFields:
      return long_form ? safe::StrFormat(" 0x%04x 0x%08x", command.parameter, command.payload)
                       : safe::StrFormat(" 0x%04x", command.parameter);
    case CommandKind::kAddress:
      return safe::StrFormat(" %d", AddressOf(command, npu.address_bits));
    case CommandKind::kStride:
      return safe::StrFormat(" %d", StrideOf(command, npu.address_bits));
    case CommandKind::kScale:
      break;
  }
  return ScaleValue(command, is_u85);
}

}  // namespace

std::string Disassemble(const target::Npu& npu, ByteSpan stream) {
  const CommandTable table(npu);
  std::string text;
  int64_t offset = 0;
  while (const std::optional<Command> command = ReadCommand(stream, offset)) {
    const CommandInfo* info = table.Find(command->code);
    const std::string payload = HasPayload(command->code) ? safe::StrFormat("%08x", command->payload) : "";
    safe::StrAppendFormat(&text, "%06x  %04x%04x %8s  %s%s\n", offset, command->parameter, command->code, payload,
                          info != nullptr ? info->name : "(not a command)",
                          info != nullptr ? Value(npu, *command, *info) : "");
    offset += command->size_bytes();
  }
  if (offset < std::ssize(stream)) safe::StrAppendFormat(&text, "%06x  (the stream ends inside a command)\n", offset);
  return text;
}

}  // namespace markeb::isa
