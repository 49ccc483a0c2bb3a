#include "cpu_faults.h"

#include "terminal.h"

namespace markeb::cli {
namespace {

// Exceptions, from HardFault to SecureFault.
constexpr uint32_t kFirstFault = 3;
constexpr uint32_t kLastFault = 7;

constexpr uint32_t kFaultStatusRegister = 0xE000ED28;
constexpr std::pair<uint32_t, const char*> kCauses[] = {
    {0x000000FF, "an access that the MPU forbids"},
    {0x0000FF00, "an access where nothing answers"},
    {0x00010000, "an undefined instruction"},
    {0x00020000, "a jump to an address that is no Thumb code"},
    {0x00080000, "a floating-point or vector instruction with that unit off"},
    {0x00100000, "a stack overflow"},
    {0x01000000, "an unaligned access"},
    {0x02000000, "a division by zero"},
};

}  // namespace

std::set<uint32_t> FaultHandlers(Qemu& qemu) {
  std::set<uint32_t> handlers;
  for (uint32_t number = kFirstFault; number <= kLastFault; ++number) handlers.insert(qemu.ReadWord(4 * number) & ~1U);
  return handlers;
}

bool IsInFaultHandler(const Cpu& cpu) {
  const uint32_t exception = cpu.registers[Cpu::kStatus] & 0x1FF;
  return exception >= kFirstFault && exception <= kLastFault;
}

std::string ExplainCpuFault(Qemu& qemu, const Firmware& firmware, const Cpu& cpu) {
  constexpr uint32_t kFrameIsOnOtherStack = 4;
  constexpr uint32_t kReturnAddressInFrame = 24;
  std::string text = "the CPU has faulted";
  if ((cpu.registers[Cpu::kLink] & kFrameIsOnOtherStack) == 0)
    text += " at " + firmware.NameOf(qemu.ReadWord(cpu.registers[Cpu::kStackPointer] + kReturnAddressInFrame));
  const uint32_t status = qemu.ReadWord(kFaultStatusRegister);
  for (const auto& [bits, cause] : kCauses) {
    if ((status & bits) != 0) text += std::string(", on ") + cause;
  }
  return text + Format(" (CFSR 0x%08x)", status);
}

}  // namespace markeb::cli
