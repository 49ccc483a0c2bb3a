// From an NPU and Vela-style .ini files to a Target.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/status.h"
#include "target/target.h"

namespace markeb::target {

// The name that build scripts give the standard systems and memory modes, which are built in.
inline constexpr char kStandardConfigName[] = "Arm/vela.ini";

struct ConfigFile {
  std::string name;  // For messages.
  std::string text;  // UTF-8.
};

struct ResolvedTarget {
  Target target;
  std::vector<std::string> warnings;
};

// The standard sections are always there, so kStandardConfigName needs no entry in `files`, where a section replaces
// the standard one of its name. An empty name picks the files' only section of that kind, or else the NPU's default,
// with a warning if the files offer others or it needs DRAM and a fast memory. Names match in any letter case.
StatusOr<ResolvedTarget> ResolveTarget(const Npu& npu, std::span<const ConfigFile> files = {},
                                       const std::string& system_config = "", const std::string& memory_mode = "");

struct SectionNames {
  std::vector<std::string> system_configs;
  std::vector<std::string> memory_modes;
};

// Those of `files` in order, then the standard ones that they do not replace. Fails as ResolveTarget would on a file
// with a bad line.
StatusOr<SectionNames> ListSections(std::span<const ConfigFile> files = {});

// "Sram", "Dram", "OnChipFlash" or "OffChipFlash".
const char* NameOf(MemoryKind kind);

}  // namespace markeb::target
