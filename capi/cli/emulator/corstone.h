// The Corstone-300, as QEMU's mps3-an547 has it.
#pragma once

#include <cstdint>
#include <string>

namespace markeb::cli {

// Each address has a secure twin, with this bit set.
inline constexpr uint32_t kSecureBit = 0x10000000;
inline constexpr uint32_t kNpuAddress = 0x48102000;
inline constexpr int kNpuInterrupt = 56;
inline constexpr uint32_t kUartAddress = 0x49303000;

struct BoardMemory {
  const char* name;
  uint64_t address;
  uint64_t size_bytes;
  bool npu_reads;
  bool npu_writes;
};

// The one that holds all of those bytes, or null.
const BoardMemory* FindMemory(uint64_t address, uint64_t size_bytes = 1);
// Why the NPU cannot use those bytes, and where it could.
std::string ExplainUnreachable(uint64_t address, uint64_t size_bytes);

}  // namespace markeb::cli
