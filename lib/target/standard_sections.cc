// The reference systems and memory modes that Arm's tools know by name.
#include "absl/strings/str_cat.h"
#include "target/sections.h"

namespace markeb::target {
namespace {

struct StandardMemory {
  MemoryKind kind;
  double clock_scale, ports, burst_bytes, read_latency, write_latency, max_reads, max_writes;
};

constexpr StandardMemory Sram(double ports, double burst_bytes, double latency, double outstanding) {
  return {MemoryKind::kSram, 1, ports, burst_bytes, latency, latency, outstanding, outstanding};
}
constexpr StandardMemory Flash(double clock_scale, double latency) {
  return {MemoryKind::kOffChipFlash, clock_scale, 1, 128, latency, 0, 2, 0};
}
constexpr StandardMemory Dram(double clock_scale, double ports, double reads) {
  return {MemoryKind::kDram, clock_scale, ports, 128, 500, 250, reads, reads / 2};
}

struct StandardSystem {
  const char* name;
  double megahertz;
  StandardMemory memories[2];
};

constexpr StandardSystem kStandardSystems[] = {
    {"Ethos_U55_Deep_Embedded", 200, {Sram(1, 32, 32, 8), Flash(0.0625, 64)}},
    {"Ethos_U55_High_End_Embedded", 500, {Sram(1, 32, 32, 4), Flash(0.125, 64)}},
    {"Ethos_U65_Embedded", 500, {Sram(1, 32, 32, 8), Flash(0.0625, 64)}},
    {"Ethos_U65_Mid_End", 500, {Sram(1, 32, 32, 8), Dram(0.46875, 1, 12)}},
    {"Ethos_U65_High_End", 1000, {Sram(1, 32, 32, 16), Dram(0.234375, 1, 24)}},
    {"Ethos_U65_Client_Server", 1000, {Sram(1, 32, 32, 16), Dram(0.75, 1, 24)}},
    {"Ethos_U85_SYS_Flash_Low", 200, {Sram(2, 64, 8, 8), Flash(0.0625, 32)}},
    {"Ethos_U85_SYS_Flash_High", 500, {Sram(2, 64, 32, 8), Flash(0.0625, 64)}},
    {"Ethos_U85_SYS_DRAM_Low", 500, {Sram(2, 64, 16, 8), Dram(0.46875, 1, 24)}},
    {"Ethos_U85_SYS_DRAM_Mid", 1000, {Sram(2, 64, 32, 8), Dram(0.75, 1, 64)}},
    {"Ethos_U85_SYS_DRAM_High", 1000, {Sram(4, 64, 32, 8), Dram(0.75, 2, 64)}},
};

Section SystemSection(const StandardSystem& system) {
  Section section{.kind = SectionKind::kSystem, .name = system.name};
  section.settings["core_clock"].value = system.megahertz * 1e6;
  for (int port = 0; port < 2; ++port) {
    const StandardMemory& memory = system.memories[port];
    section.settings[absl::StrCat("axi", port, "_port")].value = static_cast<int>(memory.kind);
    const auto set = [&](const char* suffix, double value) {
      section.settings[absl::StrCat(NameOf(memory.kind), suffix)].value = value;
    };
    set("_clock_scale", memory.clock_scale);
    set("_ports_used", memory.ports);
    set("_burst_length", memory.burst_bytes);
    set("_read_latency", memory.read_latency);
    set("_write_latency", memory.write_latency);
    set("_max_reads", memory.max_reads);
    set("_max_writes", memory.max_writes);
  }
  return section;
}

Section ModeSection(const char* name, double constant_port, double arena_port) {
  return {.kind = SectionKind::kMemoryMode,
          .name = name,
          .settings = {{"const_mem_area", {constant_port}}, {"arena_mem_area", {arena_port}}, {"cache_mem_area", {0}}}};
}

}  // namespace

std::vector<Section> StandardSections() {
  std::vector<Section> sections;
  for (const StandardSystem& system : kStandardSystems) sections.push_back(SystemSection(system));
  sections.push_back(ModeSection("Sram_Only", 0, 0));
  sections.push_back(ModeSection("Shared_Sram", 1, 0));
  sections.push_back(ModeSection("Dedicated_Sram", 1, 1));
  for (const int kilobytes : {256, 384, 512}) {
    sections.push_back(ModeSection(absl::StrCat("Dedicated_Sram_", kilobytes, "KB").c_str(), 1, 1));
    sections.back().settings["arena_cache_size"].value = kilobytes * 1024;
  }
  return sections;
}

}  // namespace markeb::target
