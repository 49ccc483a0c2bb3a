// The words of a command stream, in both directions. The format is the same on every NPU.
#pragma once

#include <cstdint>
#include <optional>

#include "support/bytes.h"

namespace markeb::isa {

// The low half of a command's first word: the opcode, plus 0x4000 if a payload word follows.
using Code = uint16_t;

inline constexpr int64_t kMaxStreamBytes = int64_t{1} << 24;

constexpr bool HasPayload(Code code) { return (code & 0x4000) != 0; }

// Numbers the codes densely, for arrays of register state. Every code in the tables has its own slot.
inline constexpr int kSlotCount = 0x400;
constexpr int SlotOf(Code code) { return (code & 0x1FF) | (HasPayload(code) ? 0x200 : 0); }

// Some bits of a parameter or a payload.
struct Field {
  int shift;
  int width;

  constexpr uint32_t Max() const { return (uint32_t{1} << width) - 1; }
  constexpr uint32_t Get(uint32_t word) const { return (word >> shift) & Max(); }
  // Takes a number, a bool or an enumerator. The caller has checked that it fits.
  template <typename T>
  constexpr uint32_t operator()(T value) const {
    return (static_cast<uint32_t>(value) & Max()) << shift;
  }
};

struct Command {
  Code code = 0;
  uint16_t parameter = 0;
  uint32_t payload = 0;

  constexpr int64_t size_bytes() const { return HasPayload(code) ? 8 : 4; }
  bool operator==(const Command&) const = default;
};

// A command without a payload. Negative values are written in two's complement.
constexpr Command ShortCommand(Code code, int64_t parameter = 0) { return {code, static_cast<uint16_t>(parameter), 0}; }

// A command that holds an address, a stride or a length. Bits 39:32 go in the parameter, which the U55 reserves.
constexpr Command AddressCommand(Code code, int64_t value, int address_bits) {
  return {code, static_cast<uint16_t>(address_bits > 32 ? (value >> 32) & 0xFF : 0), static_cast<uint32_t>(value)};
}

constexpr int64_t AddressOf(const Command& command, int address_bits) {
  return command.payload | (address_bits > 32 ? int64_t{command.parameter & 0xFF} << 32 : 0);
}

constexpr int64_t StrideOf(const Command& command, int address_bits) {
  const int64_t sign = int64_t{1} << (address_bits - 1);
  return (AddressOf(command, address_bits) ^ sign) - sign;
}

inline void AppendCommand(Bytes& stream, const Command& command) {
  Append<uint32_t>(stream, command.code | uint32_t{command.parameter} << 16);
  if (HasPayload(command.code)) Append(stream, command.payload);
}

// Empty if the stream ends inside the command.
inline std::optional<Command> ReadCommand(ByteSpan stream, int64_t offset) {
  const auto size = static_cast<int64_t>(stream.size());
  if (offset < 0 || offset + 4 > size) return std::nullopt;
  const uint8_t* word = stream.data() + offset;
  Command command{Load<uint16_t>(word), Load<uint16_t>(word + 2)};
  if (offset + command.size_bytes() > size) return std::nullopt;
  if (HasPayload(command.code)) command.payload = Load<uint32_t>(word + 4);
  return command;
}

}  // namespace markeb::isa
