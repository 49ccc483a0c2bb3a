#include "target/config.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "target/config_keys.h"
#include "target/suitability.h"

namespace markeb::target {
namespace {

using Warnings = std::vector<std::string>;

const char* DefaultName(const Npu& npu, SectionKind kind) {
  const bool u55 = npu.family == Family::kU55;
  if (kind == SectionKind::kMemoryMode) return u55 ? "Shared_Sram" : "Dedicated_Sram_384KB";
  if (npu.family == Family::kU85) return "Ethos_U85_SYS_DRAM_Mid";
  return u55 ? "Ethos_U55_High_End_Embedded" : "Ethos_U65_Client_Server";
}

// The firmware has to agree with the memory mode, and nothing checks that it does.
std::string DemandsOfDefault(const Npu& npu, SectionKind kind) {
  if (kind != SectionKind::kMemoryMode || npu.family == Family::kU55) return "";
  return ". It expects the firmware to put the arena in DRAM, and to give the driver up to 384 KiB of SRAM as its fast "
         "memory. Name your board's with memory-mode: Shared_Sram has the arena in SRAM and needs no fast memory";
}

StatusOr<const Section*> Pick(const SectionSet& set, SectionKind kind, const std::string& name, const Npu& npu,
                              Warnings& warnings) {
  const Section* fallback = set.Find(kind, DefaultName(npu, kind));
  // Vela's word for the default. Whoever gives it has chosen that.
  if (name == "internal-default") return fallback;
  if (!name.empty()) {
    if (const Section* section = set.Find(kind, name)) return section;
    const std::vector<std::string> names = set.Names(kind);
    return InvalidConfig("there is no %s %s; did you mean '%s'? There are %s", NounOf(kind), Quoted(name),
                         NearestName(name, names).name, absl::StrJoin(names, ", "));
  }
  std::vector<std::string> offered;
  for (const Section& section : set.sections()) {
    if (section.kind == kind && !section.where.empty()) offered.push_back(section.name);
  }
  if (offered.size() == 1) return set.Find(kind, offered[0]);
  // A user's section may have taken the default's name.
  const std::string demands = fallback->where.empty() ? DemandsOfDefault(npu, kind) : "";
  if (!offered.empty() || !demands.empty()) {
    const std::string others = offered.empty() ? "" : "; the configuration offers " + absl::StrJoin(offered, ", ");
    warnings.push_back(
        safe::StrFormat("no %s was named, so %s is used%s%s", NounOf(kind), fallback->name, others, demands));
  }
  return fallback;
}

// One section's settings, inherited ones included. It remembers which were missing, to say so in one warning.
class SettingReader {
 public:
  SettingReader(const SectionSet& set, const Section& section) : section_(section), settings_(set.Flatten(section)) {}

  std::optional<double> Find(const std::string& key) const {
    const auto found = settings_.find(key);
    return found == settings_.end() ? std::nullopt : std::optional(found->second.value);
  }

  double Get(const std::string& key, double assumed, const char* shown = nullptr) {
    const std::optional<double> value = Find(key);
    if (!value) assumed_.push_back(absl::StrCat(key, "=", shown != nullptr ? shown : absl::StrCat(assumed)));
    return value.value_or(assumed);
  }

  void WarnOfAssumptions(Warnings& warnings) const {
    if (assumed_.empty()) return;
    warnings.push_back(safe::StrFormat("%s: %s %s lacks some keys; assuming %s", section_.where, NounOf(section_.kind),
                                       Quoted(section_.name), absl::StrJoin(assumed_, ", ")));
  }

 private:
  const Section& section_;
  Settings settings_;
  std::vector<std::string> assumed_;
};

Memory ReadMemory(SettingReader& reader, const Npu& npu, MemoryKind kind) {
  // Files for the U55 and U65 have never needed the keys that came with the U85.
  const auto get = [&](const char* suffix, double assumed, bool expected) {
    const std::string key = absl::StrCat(NameOf(kind), suffix);
    return expected ? reader.Get(key, assumed) : reader.Find(key).value_or(assumed);
  };
  const bool u85 = npu.family == Family::kU85;
  const bool writable = kind == MemoryKind::kSram || kind == MemoryKind::kDram;
  Memory memory{.kind = kind};
  memory.ports = static_cast<int64_t>(get("_ports_used", 1, u85));
  memory.bytes_per_cycle = get("_clock_scale", 1, true) * static_cast<double>(npu.port_bytes * memory.ports);
  memory.burst_bytes = static_cast<int64_t>(get("_burst_length", 64, true));
  memory.read_latency = static_cast<int64_t>(get("_read_latency", 1, true));
  memory.write_latency = static_cast<int64_t>(get("_write_latency", 1, writable));
  // Absent limits are those of the standard systems with that kind of memory.
  const double outstanding = kind == MemoryKind::kDram ? 24 : 8;
  memory.max_reads = static_cast<int64_t>(get("_max_reads", writable ? outstanding : 2, u85));
  memory.max_writes = static_cast<int64_t>(get("_max_writes", kind == MemoryKind::kDram ? 12 : 8, u85 && writable));
  return memory;
}

void WarnOfUnusedMemories(const Section& system, const Target& target, Warnings& warnings) {
  for (const MemoryKind kind : kMemoryKinds) {
    if (kind == target.memories[0].kind || kind == target.memories[1].kind) continue;
    const auto setting = system.settings.lower_bound(NameOf(kind));
    if (setting != system.settings.end() && setting->first.starts_with(NameOf(kind))) {
      warnings.push_back(safe::StrFormat("%s: %s has no effect, since neither axi0_port nor axi1_port is %s",
                                         setting->second.where, setting->first, NameOf(kind)));
    }
  }
}

void WarnOfUnusedDefaults(const SectionSet& set, const Section& section, Warnings& warnings) {
  if (!section.where.empty() || set.defaults().empty()) return;
  for (const ConfigKey& key : ConfigKeys()) {
    const auto setting = set.defaults().find(key.name);
    if (key.section != section.kind || setting == set.defaults().end()) continue;
    warnings.push_back(
        safe::StrFormat("%s: %s has no effect, since the %s is the standard %s; write one that inherits from it",
                        setting->second.where, key.name, NounOf(section.kind), section.name));
  }
}

Status ReadSystem(const SectionSet& set, const Section& system, Target& target, Warnings& warnings) {
  SettingReader reader(set, system);
  target.system_config = system.name;
  target.clock_hz = reader.Get("core_clock", 500e6, "500e6");
  for (int port = 0; port < 2; ++port) {
    const std::optional<double> kind = reader.Find(absl::StrCat("axi", port, "_port"));
    if (!kind) {
      return InvalidConfig(
          "%s: system configuration %s has no axi%d_port; give Sram, Dram, OnChipFlash or OffChipFlash", system.where,
          Quoted(system.name), port);
    }
    target.memories[port] = ReadMemory(reader, target.npu, kMemoryKinds[static_cast<int>(*kind)]);
  }
  reader.WarnOfAssumptions(warnings);
  WarnOfUnusedMemories(system, target, warnings);
  if (target.clock_hz < 1e5) {
    warnings.push_back(safe::StrFormat("%s: core_clock is %g Hz; write %gMHz if that was meant", system.where,
                                       target.clock_hz, target.clock_hz));
  }
  return OkStatus();
}

Status ReadMemoryMode(const SectionSet& set, const Section& mode, Target& target, Warnings& warnings) {
  SettingReader reader(set, mode);
  target.memory_mode = mode.name;
  target.constant_port = static_cast<int>(reader.Get("const_mem_area", 0, "Axi0"));
  target.arena_port = static_cast<int>(reader.Get("arena_mem_area", 0, "Axi0"));
  target.cache_port = static_cast<int>(reader.Get("cache_mem_area", 0, "Axi0"));
  if (const auto size = reader.Find("arena_cache_size")) target.arena_cache_size = static_cast<int64_t>(*size);
  reader.WarnOfAssumptions(warnings);

  const auto misplaced = [&](const char* key, int port, const char* needed) {
    return InvalidConfig(
        "%smemory mode %s has %s=Axi%d, which must be %s, but system configuration %s has %s there; choose another "
        "memory mode, such as Shared_Sram, or another system",
        mode.where.empty() ? "" : mode.where + ": ", Quoted(mode.name), key, port, needed, Quoted(target.system_config),
        NameOf(target.memories[port].kind));
  };
  const MemoryKind arena = target.memories[target.arena_port].kind;
  if (arena != MemoryKind::kSram && arena != MemoryKind::kDram) {
    return misplaced("arena_mem_area", target.arena_port, "Sram or Dram");
  }
  if (target.memories[target.cache_port].kind != MemoryKind::kSram) {
    return misplaced("cache_mem_area", target.cache_port, "Sram");
  }
  return OkStatus();
}

}  // namespace

StatusOr<ResolvedTarget> ResolveTarget(const Npu& npu, std::span<const ConfigFile> files,
                                       const std::string& system_config, const std::string& memory_mode) {
  ResolvedTarget resolved{.target = {.npu = npu}};
  Warnings& warnings = resolved.warnings;
  MARKEB_ASSIGN_OR_RETURN(const SectionSet set, SectionSet::Read(files, warnings));
  MARKEB_ASSIGN_OR_RETURN(const Section* system, Pick(set, SectionKind::kSystem, system_config, npu, warnings));
  MARKEB_ASSIGN_OR_RETURN(const Section* mode, Pick(set, SectionKind::kMemoryMode, memory_mode, npu, warnings));
  for (const Section* section : {system, mode}) WarnOfUnusedDefaults(set, *section, warnings);
  MARKEB_RETURN_IF_ERROR(ReadSystem(set, *system, resolved.target, warnings));
  MARKEB_RETURN_IF_ERROR(ReadMemoryMode(set, *mode, resolved.target, warnings));
  for (std::string& mismatch : MismatchesOf(resolved.target, set.Lineage(*system))) {
    warnings.push_back(std::move(mismatch));
  }
  return resolved;
}

StatusOr<SectionNames> ListSections(std::span<const ConfigFile> files) {
  Warnings warnings;
  MARKEB_ASSIGN_OR_RETURN(const SectionSet set, SectionSet::Read(files, warnings));
  return SectionNames{set.Names(SectionKind::kSystem), set.Names(SectionKind::kMemoryMode)};
}

const char* NameOf(MemoryKind kind) {
  constexpr const char* kNames[] = {"Sram", "Dram", "OnChipFlash", "OffChipFlash"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace markeb::target
