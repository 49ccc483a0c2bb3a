// An NPU in its system: the memories behind its two ports, and what lives in each.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "support/math.h"
#include "target/npu.h"

namespace markeb::target {

// A run-time passes an operator's own tensors as the bases from here on.
inline constexpr int kFirstTensorRegion = 3;
// Not the NPU's: the compiler's name for the start of the arena, where tensors outlast other models' inferences.
inline constexpr int kLastingRegion = kRegionCount;
// Of the Cortex-M55 and M85. A driver has caches cleaned and invalidated by whole lines.
inline constexpr int64_t kCacheLineBytes = 32;
constexpr int64_t WholeLines(int64_t bytes) { return RoundUp(bytes, kCacheLineBytes); }

enum class MemoryKind : uint8_t { kSram, kDram, kOnChipFlash, kOffChipFlash };

struct Memory {
  MemoryKind kind = MemoryKind::kSram;
  double bytes_per_cycle = 8;  // Port width x clock scale x ports.
  int64_t ports = 1;
  int64_t burst_bytes = 32;  // A shorter burst takes as long as this one.
  int64_t read_latency = 32;
  int64_t write_latency = 32;
  int64_t max_reads = 8;
  int64_t max_writes = 8;

  bool operator==(const Memory&) const = default;
};

struct Target {
  Npu npu;
  std::string system_config;
  std::string memory_mode;
  double clock_hz = 500e6;
  std::array<Memory, 2> memories;  // Behind AXI0 and AXI1.
  // Indices into `memories`.
  int constant_port = 1;
  int arena_port = 0;
  int cache_port = 0;
  std::optional<int64_t> arena_cache_size;

  // Whether the SRAM is a region of its own, beside an arena in slower memory.
  bool HasFastRegion() const { return cache_port != arena_port; }

  int SramRegion() const { return HasFastRegion() ? kFastRegion : kArenaRegion; }
  bool IsInSram(int region) const { return memories[PortOf(region)].kind == MemoryKind::kSram; }
  // Names and the budget aside.
  bool HasSameMemories(const Target& other) const {
    return clock_hz == other.clock_hz && memories == other.memories && constant_port == other.constant_port &&
           arena_port == other.arena_port && cache_port == other.cache_port;
  }

  int PortOf(int region) const {
    if (region == kConstantRegion) return constant_port;
    return region == kFastRegion ? cache_port : arena_port;
  }
};

}  // namespace markeb::target
