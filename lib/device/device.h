// The NPU as a driver sees it: registers, a bus and an interrupt. docs/emulator.md lists what is modelled.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "device/job.h"
#include "device/pmu.h"

namespace markeb::device {

inline constexpr uint32_t kRegisterBytes = 0x2000;

class Device {
 public:
  // `interrupt` is called when the line changes. It rises as the last act of a write, so a handler may use the device.
  Device(target::Target target, Bus bus, std::function<void(bool)> interrupt);

  StatusOr<uint32_t> Read(uint32_t offset) const;
  // A write that starts a job returns when that has ended, and logs its problems. After a failure it has not started.
  Status Write(uint32_t offset, uint32_t value, const Context& context);

  const target::Target& target() const { return target_; }
  const std::optional<Job>& last_job() const { return last_job_; }

 private:
  uint32_t& At(uint32_t offset) { return registers_[offset / 4]; }
  int64_t AddressAt(uint32_t offset);
  void Reset(uint32_t access);
  Status Command(uint32_t bits, const Context& context);
  Request ReadRequest();
  Status Start(const Context& context);

  const target::Target target_;
  const Bus bus_;
  const std::function<void(bool)> interrupt_;
  std::array<uint32_t, kRegisterBytes / 4> registers_ = {};
  Pmu pmu_;
  bool line_ = false;
  sim::Simulator simulator_;
  std::optional<Job> last_job_;
};

}  // namespace markeb::device
