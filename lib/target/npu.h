// The NPUs, as data.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/geometry.h"
#include "target/capabilities.h"

namespace markeb::target {

enum class Family : uint8_t { kU55, kU65, kU85 };

// The U65 is a U55 with wider buses and up to two cores, so the two share an instruction set.
enum class Isa : uint8_t { kU55, kU85 };

// What all sizes of a family share.
struct Architecture {
  Family family;
  Isa isa;
  uint32_t architecture_word;
  int address_bits;
  int port_bytes;       // For each cycle.
  int unfinished_dmas;  // At most.
  int dma_alignment;    // Of addresses and lengths.
  Capabilities has;
};

struct Configuration {
  const char* name;  // "ethos-u55-128"
  int macs;
  Hwc micro_block;         // The U85 has several; this is its first.
  int shram_banks = 0;     // Of 1024 bytes, for each core.
  int cores = 1;           // Take alternate output channels.
  int weight_streams = 1;  // Of the standard decoder: one for each core, or up to four on a U85.
  uint32_t config_word;
};

struct Npu : Architecture, Configuration {
  // On the smallest parts, an operation without a table destroys every table.
  constexpr bool TablesShareShram() const { return shram_banks == 16; }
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
inline constexpr int kPersistentRegion = 5;  // ExecuTorch's, for state.
inline constexpr int kRegionCount = 8;

std::span<const Npu> AllNpus();
// Both return null if there is no such NPU.
const Npu* FindNpu(std::string_view name);
const Npu* FindNpu(uint32_t config_word);

}  // namespace markeb::target
