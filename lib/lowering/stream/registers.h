// Register state. Each operation lists all that it needs, and one place leaves out what the hardware already holds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "isa/command.h"

namespace markeb::lowering {

struct RegisterWrite {
  // Which values, left by an earlier operation of this stream, serve as well.
  enum class Accepts : uint8_t {
    kSame,
    kAny,  // The operation does not read the register.
  };

  isa::Command command;
  Accepts accepts = Accepts::kSame;
};

// The registers that one operation needs. The caller has checked that the values fit.
class RegisterList {
 public:
  using Accepts = RegisterWrite::Accepts;

  explicit RegisterList(int address_bits) : address_bits_(address_bits) { writes_.reserve(80); }

  void Set(isa::Code code, int64_t parameter, Accepts accepts = Accepts::kSame) {
    writes_.push_back({isa::ShortCommand(code, parameter), accepts});
  }
  void SetWithPayload(isa::Code code, uint32_t parameter, int64_t payload, Accepts accepts = Accepts::kSame) {
    writes_.push_back({{code, static_cast<uint16_t>(parameter), static_cast<uint32_t>(payload)}, accepts});
  }
  void SetAddress(isa::Code code, int64_t value) {
    writes_.push_back({isa::AddressCommand(code, value, address_bits_)});
  }

  const std::vector<RegisterWrite>& writes() const { return writes_; }

 private:
  int address_bits_;
  std::vector<RegisterWrite> writes_;
};

// What the stream so far has put in the registers. Nothing is known at its start.
class RegisterFile {
 public:
  // Appends the command to `stream` if it is needed.
  void Write(const RegisterWrite& write, Bytes& stream);
  void Write(const RegisterList& list, Bytes& stream);
  void Forget(isa::Code code) { held_[isa::SlotOf(code)].reset(); }

 private:
  std::array<std::optional<isa::Command>, isa::kSlotCount> held_;
};

}  // namespace markeb::lowering
