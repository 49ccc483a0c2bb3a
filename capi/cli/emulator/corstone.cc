#include "corstone.h"

namespace markeb::cli {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

constexpr BoardMemory kMemories[] = {
    {"ITCM", 0x00000000, 512 * kKiB, false, false},  {"ITCM", 0x10000000, 512 * kKiB, false, false},
    {"DTCM", 0x20000000, 512 * kKiB, false, false},  {"DTCM", 0x30000000, 512 * kKiB, false, false},
    {"FPGA SRAM", 0x01000000, 2 * kMiB, true, true}, {"FPGA SRAM", 0x11000000, 2 * kMiB, true, true},
    {"SRAM", 0x21000000, 4 * kMiB, true, true},      {"SRAM", 0x31000000, 4 * kMiB, true, true},
    {"flash", 0x28000000, 8 * kMiB, true, false},    {"flash", 0x38000000, 8 * kMiB, true, false},
    {"DDR", 0x60000000, 2048 * kMiB, true, true},
};

}  // namespace

const BoardMemory* FindMemory(uint64_t address, uint64_t size_bytes) {
  for (const BoardMemory& memory : kMemories) {
    if (address >= memory.address && address + size_bytes <= memory.address + memory.size_bytes) return &memory;
  }
  return nullptr;
}

std::string ExplainUnreachable(uint64_t address, uint64_t size_bytes) {
  const BoardMemory* first = FindMemory(address);
  const std::string remedy = "; put it in SRAM, at 0x31000000, or in DDR, at 0x70000000";
  if (first == nullptr) return "the board has no memory there" + remedy;
  const std::string name = first->name;
  if (!first->npu_reads) return "that is in the " + name + ", which only the CPU reaches" + remedy;
  if (FindMemory(address, size_bytes) == nullptr) return "that runs past the end of the " + name;
  return "that is in the " + name + ", which is read-only" + remedy;
}

}  // namespace markeb::cli
