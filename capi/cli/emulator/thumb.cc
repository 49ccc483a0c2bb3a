#include "thumb.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace markeb::cli {
namespace {

struct Access {
  bool is_load = false;
  int size_bytes = 4;
  bool is_signed = false;
  std::vector<uint32_t> registers;  // At rising addresses.
  uint32_t base_register = 0;
  uint32_t offset = 0;             // From the base to the first address. Both offsets wrap.
  std::optional<uint32_t> update;  // What is then added to the base.
};

constexpr uint32_t Bits(uint32_t word, int first, int count) { return word >> first & ((1U << count) - 1); }
constexpr bool Bit(uint32_t word, int number) { return Bits(word, number, 1) != 0; }

Access Multiple(bool is_load, uint32_t base_register, uint32_t list, bool ascends, bool updates) {
  Access access = {.is_load = is_load, .base_register = base_register};
  for (uint32_t number = 0; number < 16; ++number) {
    if (Bit(list, static_cast<int>(number))) access.registers.push_back(number);
  }
  const auto size = static_cast<uint32_t>(4 * access.registers.size());
  access.offset = ascends ? 0 : -size;
  if (updates) access.update = ascends ? size : -size;
  return access;
}

void Index(Access& access, uint32_t distance, bool is_before, bool adds, bool updates) {
  const uint32_t step = adds ? distance : -distance;
  access.offset = is_before ? step : 0;
  if (updates) access.update = step;
}

std::optional<Access> DecodeNarrow(uint32_t code, const Cpu& cpu) {
  Access access = {.is_load = Bit(code, 11), .registers = {Bits(code, 0, 3)}, .base_register = Bits(code, 3, 3)};
  const uint32_t group = Bits(code, 12, 4);
  if (group == 0b0101) {
    // STR, STRH, STRB, LDRSB, LDR, LDRH, LDRB and LDRSH, with a register as the offset.
    constexpr int kSizes[] = {4, 2, 1, 1, 4, 2, 1, 2};
    const uint32_t form = Bits(code, 9, 3);
    access.is_load = form >= 3;
    access.size_bytes = kSizes[form];
    access.is_signed = form == 3 || form == 7;
    access.offset = cpu.registers[Bits(code, 6, 3)];
    return access;
  }
  if (group >= 0b0110 && group <= 0b1000) {
    constexpr int kSizes[] = {4, 1, 2};
    access.size_bytes = kSizes[group - 0b0110];
    access.offset = Bits(code, 6, 5) * access.size_bytes;
    return access;
  }
  if (group != 0b1100) return std::nullopt;
  return Multiple(access.is_load, Bits(code, 8, 3), Bits(code, 0, 8), /*ascends=*/true, /*updates=*/true);
}

std::optional<Access> DecodeSingle(uint32_t first, uint32_t second, const Cpu& cpu, Access access) {
  if (Bits(first, 5, 2) == 3) return std::nullopt;
  access.size_bytes = 1 << Bits(first, 5, 2);
  access.is_signed = Bit(first, 8);
  if (Bit(first, 7)) {
    access.offset = Bits(second, 0, 12);
  } else if (Bit(second, 11)) {
    Index(access, Bits(second, 0, 8), Bit(second, 10), Bit(second, 9), Bit(second, 8));
  } else {
    access.offset = cpu.registers[Bits(second, 0, 4)] << Bits(second, 4, 2);
  }
  return access;
}

std::optional<Access> DecodeWide(uint32_t first, uint32_t second, const Cpu& cpu) {
  Access access = {.is_load = Bit(first, 4), .registers = {Bits(second, 12, 4)}, .base_register = Bits(first, 0, 4)};
  if (Bits(first, 9, 7) == 0b1111100) return DecodeSingle(first, second, cpu, access);
  if (Bits(first, 9, 7) != 0b1110100) return std::nullopt;
  const bool is_before = Bit(first, 8);
  const bool adds = Bit(first, 7);
  const bool updates = Bit(first, 5);
  if (!Bit(first, 6)) {
    if (is_before == adds) return std::nullopt;
    return Multiple(access.is_load, access.base_register, second, adds, updates);
  }
  if (is_before || updates) {
    access.registers.push_back(Bits(second, 8, 4));
    Index(access, 4 * Bits(second, 0, 8), is_before, adds, updates);
    return access;
  }
  // LDA and STL, of a byte, a halfword or a word.
  if (!adds || Bits(second, 6, 2) != 0b10 || Bits(second, 4, 2) == 3) return std::nullopt;
  access.size_bytes = 1 << Bits(second, 4, 2);
  return access;
}

// xPSR holds the state of an IT block in two parts.
uint32_t AfterOneInstruction(uint32_t status) {
  uint32_t block = Bits(status, 10, 6) << 2 | Bits(status, 25, 2);
  block = Bits(block, 0, 3) == 0 ? 0 : (block & 0xE0) | Bits(block, 0, 4) << 1;
  return (status & ~(0x3FU << 10 | 3U << 25)) | block >> 2 << 10 | Bits(block, 0, 2) << 25;
}

}  // namespace

bool ExecuteAccess(uint32_t code, Cpu& cpu, const Peripheral& peripheral) {
  const uint32_t first = Bits(code, 0, 16);
  const bool is_wide = Bits(first, 11, 5) > 0b11100;
  const std::optional<Access> access = is_wide ? DecodeWide(first, code >> 16, cpu) : DecodeNarrow(first, cpu);
  if (!access || access->base_register == Cpu::kProgramCounter ||
      std::ranges::count(access->registers, Cpu::kProgramCounter) > 0) {
    return false;
  }
  const Cpu before = cpu;
  uint32_t address = before.registers[access->base_register] + access->offset;
  // A load into the base wins over its update.
  cpu.registers[access->base_register] += access->update.value_or(0);
  const int spare_bits = 32 - 8 * access->size_bytes;
  for (const uint32_t number : access->registers) {
    if (access->is_load) {
      const uint32_t top = peripheral.load(address, access->size_bytes) << spare_bits;
      cpu.registers[number] = access->is_signed ? static_cast<int32_t>(top) >> spare_bits : top >> spare_bits;
    } else {
      peripheral.store(address, access->size_bytes, before.registers[number] << spare_bits >> spare_bits);
    }
    address += 4;
  }
  cpu.registers[Cpu::kProgramCounter] += is_wide ? 4 : 2;
  cpu.registers[Cpu::kStatus] = AfterOneInstruction(cpu.registers[Cpu::kStatus]);
  return true;
}

}  // namespace markeb::cli
