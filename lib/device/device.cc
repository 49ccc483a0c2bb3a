#include "device/device.h"

#include <utility>

namespace markeb::device {
namespace {

// The same on every NPU. Any other register keeps what is written to it, and has no effect.
enum Register : uint8_t {
  kId = 0x00,
  kStatus = 0x04,
  kCommand = 0x08,
  kReset = 0x0C,
  kQueueBase = 0x10,
  kQueueRead = 0x18,
  kQueueSize = 0x20,
  kProtection = 0x24,
  kConfig = 0x28,
  kRegionConfig = 0x3C,
  kFirstBase = 0x80,
};

// Of kStatus.
constexpr uint32_t kInterruptRaised = 1 << 1;
constexpr uint32_t kBusFaulted = 1 << 2;
constexpr uint32_t kParseFaulted = 1 << 4;
constexpr uint32_t kEndReached = 1 << 5;

// Of kCommand.
constexpr uint32_t kStart = 1 << 0;
constexpr uint32_t kClearInterrupt = 1 << 1;
constexpr uint32_t kClockAndPower = 3 << 2;

// Of kReset and kProtection: privileged, and non-secure.
constexpr uint32_t kAccessBits = 3;
constexpr uint32_t kPrivileged = 1;

Status CheckOffset(uint32_t offset) {
  if (offset % 4 == 0 && offset < kRegisterBytes) return OkStatus();
  return InvalidArgument("there is no register at 0x%x; offsets are multiples of 4 below 0x%x", offset, kRegisterBytes);
}

}  // namespace

Device::Device(target::Target target, Bus bus, std::function<void(bool)> interrupt)
    : target_(std::move(target)), bus_(std::move(bus)), interrupt_(std::move(interrupt)), pmu_(target_.npu.isa) {
  Reset(kPrivileged);
}

StatusOr<uint32_t> Device::Read(uint32_t offset) const {
  MARKEB_RETURN_IF_ERROR(CheckOffset(offset));
  return pmu_.Has(offset) ? pmu_.Read(offset) : registers_[offset / 4];
}

Status Device::Write(uint32_t offset, uint32_t value, const Context& context) {
  MARKEB_RETURN_IF_ERROR(CheckOffset(offset));
  Status status;
  if (pmu_.Has(offset)) {
    pmu_.Write(offset, value);
  } else if (offset == kReset) {
    Reset(value & kAccessBits);
  } else if (offset == kCommand) {
    status = Command(value, context);
  } else if (offset != kId && offset != kStatus && offset != kQueueRead && offset != kProtection && offset != kConfig) {
    At(offset) = value;
  }
  const bool is_raised = (At(kStatus) & kInterruptRaised) != 0;
  if (std::exchange(line_, is_raised) != is_raised) interrupt_(is_raised);
  return status;
}

int64_t Device::AddressAt(uint32_t offset) {
  const uint64_t both = uint64_t{At(offset + 4)} << 32 | At(offset);
  return static_cast<int64_t>(both & ((uint64_t{1} << target_.npu.address_bits) - 1));
}

void Device::Reset(uint32_t access) {
  registers_ = {};
  pmu_ = Pmu(target_.npu.isa);
  At(kId) = target_.npu.architecture_word;
  At(kConfig) = target_.npu.config_word;
  At(kCommand) = kClockAndPower;
  At(kReset) = At(kProtection) = access;
}

Status Device::Command(uint32_t bits, const Context& context) {
  At(kCommand) = bits & kClockAndPower;
  if ((bits & kClearInterrupt) != 0) {
    At(kStatus) &= ~kInterruptRaised;
    // A job that this write starts raises it anew.
    if ((bits & kStart) != 0 && std::exchange(line_, false)) interrupt_(false);
  }
  return (bits & kStart) != 0 ? Start(context) : OkStatus();
}

Request Device::ReadRequest() {
  Request request = {.command_bytes = At(kQueueSize)};
  request.bases[kCommandRegion] = AddressAt(kQueueBase);
  for (int region = 0; region < target::kRegionCount; ++region) {
    request.bases[region] = AddressAt(kFirstBase + 8 * region);
    // Each region has two bits, of which the upper chooses AXI1.
    const bool uses_second_port = (At(kRegionConfig) >> 2 * region & 2) != 0;
    request.is_read_only[region] = target_.npu.family == target::Family::kU55 && uses_second_port;
  }
  return request;
}

Status Device::Start(const Context& context) {
  Job job = {.request = ReadRequest()};
  if (const uint32_t faults = At(kStatus) & (kBusFaulted | kParseFaulted); faults != 0) {
    job.outcome = (faults & kBusFaulted) != 0 ? Outcome::kBusFault : Outcome::kStreamFault;
    job.problems.push_back({Trouble::kNotReset, "the NPU was started again after a fault; reset it first"});
  } else {
    MARKEB_ASSIGN_OR_RETURN(job, RunJob(target_, job.request, bus_, simulator_, context));
  }
  job.number = last_job_ ? last_job_->number + 1 : 1;
  constexpr uint32_t kStatusOfOutcome[] = {kEndReached, kBusFaulted, kParseFaulted};
  At(kStatus) = kInterruptRaised | kStatusOfOutcome[static_cast<int>(job.outcome)];
  At(kQueueRead) = job.outcome == Outcome::kDone ? At(kQueueSize) : 0;
  pmu_.Count(job.cycles);
  last_job_ = std::move(job);
  for (const Problem& problem : last_job_->problems) context.Log(Severity::kWarning, problem.message);
  return OkStatus();
}

}  // namespace markeb::device
