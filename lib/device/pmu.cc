#include "device/pmu.h"

namespace markeb::device {
namespace {

// Within the PMU's page.
enum PmuRegister : uint16_t {
  kControl = 0x180,
  kCountingSet = 0x184,
  kCountingClear = 0x188,
  kOverflowSet = 0x18C,
  kOverflowClear = 0x190,
  kInterruptSet = 0x194,
  kInterruptClear = 0x198,
  kCyclesLow = 0x1A0,
  kCyclesHigh = 0x1A4,
  kCycleSettings = 0x1A8,
  kFirstCount = 0x300,
  kFirstEvent = 0x380,
};

constexpr uint32_t kEnable = 1;
constexpr uint32_t kResetCounts = 2;
constexpr uint32_t kResetCycles = 4;
constexpr int kEventCountShift = 11;
constexpr uint32_t kCycleCounter = 1U << 31;
constexpr uint64_t kCycleMask = (uint64_t{1} << 48) - 1;

constexpr uint32_t kEventMask = 0x3FF;
constexpr uint32_t kCycleEvent = 17;
constexpr uint32_t kActiveEvent = 35;

}  // namespace

Pmu::Pmu(target::Isa isa)
    : page_(isa == target::Isa::kU85 ? 0x1000 : 0), event_count_(isa == target::Isa::kU85 ? kMostEvents : 4) {}

bool Pmu::Has(uint32_t offset) const {
  offset -= page_;
  return (offset >= kControl && offset <= kCycleSettings) || (offset - kFirstCount) / 4 < event_count_ ||
         (offset - kFirstEvent) / 4 < event_count_;
}

uint32_t Pmu::Read(uint32_t offset) const {
  offset -= page_;
  if (offset >= kFirstEvent) return events_[(offset - kFirstEvent) / 4];
  if (offset >= kFirstCount) return counts_[(offset - kFirstCount) / 4];
  switch (offset) {
    case kControl:
      return event_count_ << kEventCountShift | (is_enabled_ ? kEnable : 0);
    case kCountingSet:
    case kCountingClear:
      return counting_;
    case kOverflowSet:
    case kOverflowClear:
      return overflowed_;
    case kInterruptSet:
    case kInterruptClear:
      return interrupting_;
    case kCyclesLow:
      return static_cast<uint32_t>(cycles_);
    case kCyclesHigh:
      return static_cast<uint32_t>(cycles_ >> 32);
    case kCycleSettings:
      return cycle_settings_;
    default:
      return 0;
  }
}

void Pmu::Write(uint32_t offset, uint32_t value) {
  offset -= page_;
  const uint32_t counters = value & (kCycleCounter | ((1U << event_count_) - 1));
  if (offset >= kFirstEvent) {
    events_[(offset - kFirstEvent) / 4] = value;
  } else if (offset >= kFirstCount) {
    counts_[(offset - kFirstCount) / 4] = value;
  } else if (offset == kControl) {
    is_enabled_ = (value & kEnable) != 0;
    if ((value & kResetCounts) != 0) counts_ = {};
    if ((value & kResetCycles) != 0) cycles_ = 0;
  } else if (offset <= kInterruptClear) {
    uint32_t& bits = offset <= kCountingClear ? counting_ : (offset <= kOverflowClear ? overflowed_ : interrupting_);
    const bool sets = offset == kCountingSet || offset == kOverflowSet || offset == kInterruptSet;
    bits = sets ? bits | counters : bits & ~counters;
  } else if (offset == kCyclesLow) {
    cycles_ = cycles_ >> 32 << 32 | value;
  } else if (offset == kCyclesHigh) {
    cycles_ = (uint64_t{value} << 32 | static_cast<uint32_t>(cycles_)) & kCycleMask;
  } else if (offset == kCycleSettings) {
    cycle_settings_ = value;
  }
}

void Pmu::Count(int64_t cycles) {
  if (!is_enabled_) return;
  if ((counting_ & kCycleCounter) != 0) {
    cycles_ += cycles;
    if (cycles_ > kCycleMask) overflowed_ |= kCycleCounter;
    cycles_ &= kCycleMask;
  }
  for (uint32_t i = 0; i < event_count_; ++i) {
    const uint32_t event = events_[i] & kEventMask;
    if ((counting_ >> i & 1) == 0 || (event != kCycleEvent && event != kActiveEvent)) continue;
    if (cycles > int64_t{UINT32_MAX - counts_[i]}) overflowed_ |= 1U << i;
    counts_[i] += static_cast<uint32_t>(cycles);
  }
}

}  // namespace markeb::device
