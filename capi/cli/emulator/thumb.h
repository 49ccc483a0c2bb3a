// Carries out one Thumb load or store in place of the emulated CPU.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace markeb::cli {

struct Cpu {
  static constexpr int kStackPointer = 13;
  static constexpr int kLink = 14;
  static constexpr int kProgramCounter = 15;
  static constexpr int kStatus = 16;

  std::array<uint32_t, 17> registers = {};  // r0 to r15, then xPSR.
};

struct Peripheral {
  std::function<uint32_t(uint32_t address, int size_bytes)> load;
  std::function<void(uint32_t address, int size_bytes, uint32_t value)> store;
};

// `code` is the four bytes at the program counter, which moves on. The instruction's condition is taken to hold.
// Returns false, having done nothing, unless it moves whole or partial core registers.
bool ExecuteAccess(uint32_t code, Cpu& cpu, const Peripheral& peripheral);

}  // namespace markeb::cli
