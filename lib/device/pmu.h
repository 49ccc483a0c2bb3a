// The performance monitor's registers. Only jobs take time, so it counts their estimated cycles and nothing else.
#pragma once

#include <array>
#include <cstdint>

#include "target/npu.h"

namespace markeb::device {

class Pmu {
 public:
  explicit Pmu(target::Isa isa);

  // Offsets are from the NPU's first register.
  bool Has(uint32_t offset) const;
  uint32_t Read(uint32_t offset) const;
  void Write(uint32_t offset, uint32_t value);

  void Count(int64_t cycles);

 private:
  static constexpr uint32_t kMostEvents = 8;

  uint32_t page_;
  uint32_t event_count_;
  bool is_enabled_ = false;
  // Bit n is for event counter n, and bit 31 for the cycle counter.
  uint32_t counting_ = 0;
  uint32_t overflowed_ = 0;
  uint32_t interrupting_ = 0;
  uint64_t cycles_ = 0;
  uint32_t cycle_settings_ = 0;
  std::array<uint32_t, kMostEvents> counts_ = {};
  std::array<uint32_t, kMostEvents> events_ = {};
};

}  // namespace markeb::device
