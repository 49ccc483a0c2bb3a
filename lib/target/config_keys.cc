#include "target/config_keys.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace markeb::target {
namespace {

const char* ExamplesOf(const ConfigKey& key) {
  if (key.unit == Unit::kHertz) return "500e6 or 500MHz";
  if (key.unit == Unit::kBytes) return "65536, 0x10000 or 64KB";
  return key.whole ? "32" : "0.125";
}

StatusOr<double> ParseChoice(const ConfigKey& key, const std::string& text) {
  for (size_t i = 0; i < key.choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, key.choices[i])) return static_cast<double>(i);
  }
  const std::string choices = absl::StrJoin(key.choices, ", ");
  if (text.empty()) return InvalidConfig("%s is empty; it takes one of %s", key.name, choices);
  return InvalidConfig("%s is %s; did you mean '%s'? It takes one of %s", key.name, Quoted(text),
                       NearestName(text, key.choices).name, choices);
}

}  // namespace

std::vector<ConfigKey> ConfigKeys() {
  constexpr SectionKind kSystem = SectionKind::kSystem;
  std::vector<std::string> memories;
  for (const MemoryKind kind : kMemoryKinds) memories.emplace_back(NameOf(kind));

  std::vector<ConfigKey> keys = {{"core_clock", kSystem, {}, Unit::kHertz, false, 1, 1e12},
                                 {"axi0_port", kSystem, memories},
                                 {"axi1_port", kSystem, memories}};
  for (const std::string& memory : memories) {
    keys.push_back({memory + "_clock_scale", kSystem, {}, Unit::kNone, false, 1e-6, 100});
    keys.push_back({memory + "_ports_used", kSystem, {}, Unit::kNone, true, 1, 64});
    keys.push_back({memory + "_burst_length", kSystem, {}, Unit::kBytes, true, 1, 65536});
    keys.push_back({memory + "_read_latency", kSystem, {}, Unit::kNone, true, 0, 1e6});
    keys.push_back({memory + "_write_latency", kSystem, {}, Unit::kNone, true, 0, 1e6});
    keys.push_back({memory + "_max_reads", kSystem, {}, Unit::kNone, true, 1, 65536});
    keys.push_back({memory + "_max_writes", kSystem, {}, Unit::kNone, true, 0, 65536});
  }
  for (const char* area : {"const_mem_area", "arena_mem_area", "cache_mem_area"}) {
    keys.push_back({area, SectionKind::kMemoryMode, {"Axi0", "Axi1"}});
  }
  keys.push_back({"arena_cache_size", SectionKind::kMemoryMode, {}, Unit::kBytes, true, 0, 0x1p40});
  return keys;
}

StatusOr<double> ParseValue(const ConfigKey& key, const std::string& text) {
  if (!key.choices.empty()) return ParseChoice(key, text);
  if (text.empty()) return InvalidConfig("%s is empty; it takes a number such as %s", key.name, ExamplesOf(key));
  const std::optional<double> number = ParseNumber(text, key.unit);
  if (!number) {
    return InvalidConfig("%s is %s; it takes a number such as %s%s", key.name, Quoted(text), ExamplesOf(key),
                         absl::StrContains(text, ',') ? ", with no comma" : "");
  }
  if (*number < key.least || *number > key.most) {
    return InvalidConfig("%s is %s; it must be from %.13g to %.13g", key.name, Quoted(text), key.least, key.most);
  }
  if (key.whole && *number != std::floor(*number)) {
    return InvalidConfig("%s is %s; it must be a whole number", key.name, Quoted(text));
  }
  return *number;
}

}  // namespace markeb::target
