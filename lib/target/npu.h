// The NPUs, as data.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/geometry.h"

namespace markeb::target {

// The U65 is a U55 with wider buses and up to two cores, so the two share an instruction set.
enum class Isa : uint8_t { kU55, kU85 };

struct Npu {
  const char* name;  // "ethos-u55-128"
  Isa isa;
  int macs;
  int cores;            // Take alternate output channels. 2 on the U65-512 only.
  int weight_streams;   // Of the standard decoder: one for each core, or up to four on a U85.
  Hwc micro_block;      // The U85 has several; this is its first.
  int shram_banks;      // Of 1024 bytes, for each core. 0 on a U85.
  int unfinished_dmas;  // At most.
  int address_bits;
  int port_bytes;  // For each cycle.
  uint32_t config_word;
  uint32_t architecture_word;

  // On the smallest parts, an operation without a table destroys every table.
  constexpr bool TablesShareShram() const { return shram_banks == 16; }
  // The U55's DMA needs addresses and lengths that are multiples of 16.
  constexpr bool DmaNeedsAlignment() const { return address_bits == 32; }
};

inline constexpr int64_t kMaxAxis = 65536;  // Of any axis of one operation.
inline constexpr int64_t kAlignment = 16;   // Of weights, scales, bricks and regions.
inline constexpr int64_t kTableMemoryBytes = 2048;

// The regions, as every run-time numbers them.
inline constexpr int kConstantRegion = 0;
inline constexpr int kArenaRegion = 1;
inline constexpr int kFastRegion = 2;
inline constexpr int kInputRegion = 3;
inline constexpr int kOutputRegion = 4;
inline constexpr int kRegionCount = 8;

std::span<const Npu> AllNpus();
// Both return null if there is no such NPU.
const Npu* FindNpu(std::string_view name);
const Npu* FindNpu(uint32_t config_word);

}  // namespace markeb::target
