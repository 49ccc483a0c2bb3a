// Faults of the emulated CPU, which most firmware answers by hanging.
#pragma once

#include <set>
#include <string>

#include "firmware.h"
#include "qemu.h"

namespace markeb::cli {

// Their addresses, by the vector table that the CPU starts with.
std::set<uint32_t> FaultHandlers(Qemu& qemu);
bool IsInFaultHandler(const Cpu& cpu);
// For a CPU at a handler's first instruction.
std::string ExplainCpuFault(Qemu& qemu, const Firmware& firmware, const Cpu& cpu);

}  // namespace markeb::cli
