#include "target/suitability.h"

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "target/config.h"
#include "target/ini_text.h"

namespace markeb::target {
namespace {

const char* FamilyName(Family family) {
  constexpr const char* kNames[] = {"U55", "U65", "U85"};
  return kNames[static_cast<int>(family)];
}

// The configuration word of a U85 has the logarithms of its numbers of ports. The others have one of each kind.
int PortCount(const Npu& npu, MemoryKind kind) {
  if (npu.family != Family::kU85) return 1;
  return 1 << (kind == MemoryKind::kSram ? npu.config_word >> 8 & 3 : npu.config_word >> 10 & 1);
}

// The family that Arm's way of naming systems gives to the nearest name that follows it.
std::optional<Family> FamilyByName(const std::vector<std::string>& lineage) {
  for (const std::string& name : lineage) {
    for (const Family family : {Family::kU55, Family::kU65, Family::kU85}) {
      if (absl::StartsWithIgnoreCase(name, absl::StrCat("Ethos_", FamilyName(family)))) return family;
    }
  }
  return std::nullopt;
}

void CheckPortCounts(const Target& target, std::vector<std::string>& warnings) {
  for (const Memory& memory : target.memories) {
    const int ports = PortCount(target.npu, memory.kind);
    if (memory.ports > ports) {
      warnings.push_back(
          safe::StrFormat("system configuration %s has %s_ports_used=%d, but %s has %d for that memory, so the plan "
                          "and the cycles count on bandwidth that is not there; choose a system with fewer ports",
                          Quoted(target.system_config), NameOf(memory.kind), memory.ports, target.npu.name, ports));
    }
    if (target.memories[0].kind == target.memories[1].kind) return;
  }
}

void CheckReadOnlyPort(const Target& target, std::vector<std::string>& warnings) {
  if (target.npu.family != Family::kU55) return;
  if (target.arena_port == 1 || target.cache_port == 1) {
    warnings.push_back(
        safe::StrFormat("memory mode %s puts the %s on AXI1, through which a U55 cannot write; the firmware must put "
                        "it in memory that AXI0 reaches. Choose Shared_Sram or Sram_Only",
                        Quoted(target.memory_mode), target.arena_port == 1 ? "arena" : "fast memory"));
  } else if (target.memories[1].kind == MemoryKind::kDram) {
    warnings.push_back(
        safe::StrFormat("system configuration %s has Dram on AXI1, through which a U55 cannot write; the firmware may "
                        "keep only the model there, not the arena. If it does so, describe that memory as OffChipFlash",
                        Quoted(target.system_config)));
  }
}

}  // namespace

std::vector<std::string> MismatchesOf(const Target& target, const std::vector<std::string>& lineage) {
  std::vector<std::string> warnings;
  const Family family = target.npu.family;
  if (const std::optional<Family> meant = FamilyByName(lineage); meant && *meant != family) {
    warnings.push_back(
        safe::StrFormat("system configuration %s describes a %s system, but the NPU is %s; check accelerator-config, "
                        "or choose one of the Ethos_%s systems",
                        Quoted(target.system_config), FamilyName(*meant), target.npu.name, FamilyName(family)));
  }
  CheckPortCounts(target, warnings);
  CheckReadOnlyPort(target, warnings);
  return warnings;
}

}  // namespace markeb::target
