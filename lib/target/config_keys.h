// The keys of a configuration file and the values that each takes.
#pragma once

#include "target/ini_text.h"
#include "target/sections.h"

namespace markeb::target {

inline constexpr MemoryKind kMemoryKinds[] = {MemoryKind::kSram, MemoryKind::kDram, MemoryKind::kOnChipFlash,
                                              MemoryKind::kOffChipFlash};

struct ConfigKey {
  std::string name;
  SectionKind section;
  std::vector<std::string> choices;  // If there are any, the value is the position of one of them.
  Unit unit = Unit::kNone;
  bool whole = true;
  double least = 0;
  double most = 0;
};

// All but `inherit`.
std::vector<ConfigKey> ConfigKeys();

StatusOr<double> ParseValue(const ConfigKey& key, const std::string& text);

}  // namespace markeb::target
