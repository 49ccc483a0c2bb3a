#include "target/config.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "catch.h"

namespace markeb::target {
namespace {

constexpr char kClean[] = R"([System_Config.Board]
core_clock=500e6
axi0_port=Sram
axi1_port=Dram
Sram_clock_scale=1.0
Sram_burst_length=32
Sram_read_latency=30
Sram_write_latency=31
Dram_clock_scale=0.25
Dram_burst_length=128
Dram_read_latency=500
Dram_write_latency=250
[Memory_Mode.Base]
const_mem_area=Axi1
arena_mem_area=Axi1
cache_mem_area=Axi0
[Memory_Mode.Mine]
inherit=Memory_Mode.Base
arena_cache_size=65536
)";

std::string Edited(const std::string& from, const std::string& to) { return absl::StrReplaceAll(kClean, {{from, to}}); }

std::string Utf16(const std::string& text, bool big_endian) {
  std::string bytes;
  for (const char c : text) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

StatusOr<ResolvedTarget> Resolve(const std::string& text, const char* system = "Board", const char* mode = "Mine") {
  const ConfigFile files[] = {{"my.ini", text}};
  return ResolveTarget(*FindNpu("ethos-u65-256"), files, system, mode);
}

// Every figure of a target, or the error.
std::string Describe(const StatusOr<ResolvedTarget>& resolved) {
  if (!resolved.ok()) return MessageOf(resolved.status());
  const Target& target = resolved->target;
  std::string text = absl::StrCat(target.clock_hz / 1e6, "MHz");
  for (const Memory& memory : target.memories) {
    absl::StrAppend(&text, " ", NameOf(memory.kind), " ", memory.bytes_per_cycle, "B/c ", memory.burst_bytes, "B ",
                    memory.read_latency, "/", memory.write_latency);
  }
  return absl::StrCat(text, " ports ", target.constant_port, target.arena_port, target.cache_port, " size ",
                      target.arena_cache_size.value_or(-1));
}

TEST_CASE("each NPU has Vela's default system") {
  const auto describe = [](const char* npu) { return Describe(ResolveTarget(*FindNpu(npu))); };
  CHECK(describe("ethos-u55-128") == "500MHz Sram 8B/c 32B 32/32 OffChipFlash 1B/c 128B 64/0 ports 100 size -1");
  CHECK(describe("ethos-u65-512") == "1000MHz Sram 16B/c 32B 32/32 Dram 12B/c 128B 500/250 ports 110 size 393216");
  CHECK(describe("ethos-u85-256") == "1000MHz Sram 32B/c 64B 32/32 Dram 12B/c 128B 500/250 ports 110 size 393216");
  CHECK(ListSections()->system_configs.size() == 11);
  CHECK(ListSections()->memory_modes.size() == 6);
}

TEST_CASE("a file means the same however it was saved or typed") {
  const std::string text = GENERATE(values<std::string>({
      kClean,
      absl::StrCat("\xEF\xBB\xBF", kClean),
      Edited("\n", "\r\n"),
      Edited("\n", "\r"),
      absl::StrCat("; Gr\xF6\xDF"
                   "e\n# 5 \xB5s\n",
                   kClean),
      Edited("\n", " ; caf\xE9\n"),
      Edited("\n", " ; \u201Cnote\u201D = 1\n"),
      Edited("\n", "# note\n"),
      absl::AsciiStrToUpper(kClean),
      absl::AsciiStrToLower(kClean),
      Edited("=", " \t= "),
      Edited("=", ": "),
      Edited("=", "\xC2\xA0=\xC2\xA0"),
      Edited("\n", "  \n\n\t  "),
      Edited("[System_Config.Board]", "[ System_Config . Board ]"),
      Edited("=Dram", "=\"Dram\""),
      Edited("=65536", "='65536' ; quoted"),
      Edited("65536", "64KB"),
      Edited("65536", "64 KiB"),
      Edited("65536", "0.0625M"),
      Edited("65536", "0x10000"),
      Edited("65536", "65_536"),
      Edited("500e6", "500MHz"),
      Edited("500e6", "0.5 GHz"),
      Edited("=128", "=128.0"),
      Edited("=Memory_Mode.Base", "=Base"),
      Edited("=Memory_Mode.Base", "=Memory_Mode.Dedicated_Sram_512KB"),
      Edited("=Memory_Mode.Base", "=Memory_Mode.Later") + "[Memory_Mode.Later]\ninherit=Memory_Mode.Base",
      Edited("inherit=Memory_Mode.Base\n", "") + "inherit=Memory_Mode.Base",
      Edited("core_clock=500e6\n", "") + "[DEFAULT]\ncore_clock=500e6\nSram_read_latency=9\n",
      absl::StrCat(kClean, "arena_cache_size=64KB"),
  }));
  CAPTURE(text);
  const auto resolved = Resolve(text);
  REQUIRE(Describe(resolved) == "500MHz Sram 16B/c 32B 30/31 Dram 4B/c 128B 500/250 ports 110 size 65536");
  CHECK(resolved->warnings.empty());
}

TEST_CASE("a file in another encoding gets an error that says how to save it") {
  const std::string text = GENERATE(values<std::string>({
      "\xFF\xFE" + Utf16(Edited("\n", "\r\n"), false),
      "\xFE\xFF" + Utf16(kClean, true),
      Utf16(kClean, false),
      Edited("=65536", "=\xA0 65536"),
      Edited("core_clock", "\xA0 core_clock"),
      Edited("Base", "B\xE4se"),
      Edited("[Memory_Mode.Base]", "[flake8]\n\xA0[Memory_Mode.Base]"),
  }));
  const std::string error = Describe(Resolve(text));
  CAPTURE(text, error);
  CHECK(error.starts_with("my.ini:"));
  CHECK(error.find("save the file as UTF-8") != std::string::npos);
}

TEST_CASE("a mistake is named with its file, line and remedy") {
  const auto [from, to, message] = GENERATE(table<const char*, const char*, const char*>({
      {"core_clock", "core_clok", "my.ini:2: unknown key 'core_clok'; did you mean 'core_clock'?"},
      {"=Dram", "=\u201CDram\u201D", "my.ini:4: '\u201CDram\u201D' has a word processor's quotes"},
      {"=Memory_Mode.Base", "=\u2018Base\u2019", "my.ini:18: '\u2018Base\u2019' has a word processor's quotes"},
      {"=Dram", "=Drom", "my.ini:4: axi1_port is 'Drom'; did you mean 'Dram'?"},
      {"cache_mem_area=Axi0", "cache_mem_area=", "my.ini:16: cache_mem_area is empty"},
      {"=65536", "=65536\narena_cache_size=1", "my.ini:20: arena_cache_size already has another value, from my.ini:19"},
      {"=65536", "=", "my.ini:19: arena_cache_size is empty"},
      {"=65536", "=-1", "my.ini:19: arena_cache_size is '-1'; it must be from 0"},
      {"=65536", "=65,536", "with no comma"},
      {"=65536", "=65.536", "it must be a whole number"},
      {"=65536", "=64MHz", "it takes a number such as 65536"},
      {"=500e6", "=0", "my.ini:2: core_clock is '0'; it must be from 1"},
      {"=500e6", "=nan", "my.ini:2: core_clock is 'nan'"},
      {"=0.25", "=0", "my.ini:9: Dram_clock_scale is '0'"},
      {"=128", "=0", "my.ini:10: Dram_burst_length is '0'"},
      {"=Memory_Mode.Base", "=Memory_Mode.Mine", "my.ini:18: inherit makes a loop"},
      {"[Memory_Mode.Base]", "[Memory_Mode.Base]\ninherit=Mine", "my.ini:14: inherit makes a loop"},
      {"=Memory_Mode.Base", "=Memory_Mode.Bass", "did you mean 'Memory_Mode.Base'?"},
      {"=Memory_Mode.Base", "=System_Config.Board", "which is no memory mode"},
      {"[System_Config", "[SystemConfig",
       "my.ini:1: unknown section 'SystemConfig.Board'; did you mean [System_Config."},
      {"Board]", "Board", "my.ini:1: the section header"},
      {"[Memory_Mode.Base]", "[flake8]\n[Memory_Mode.Base", "my.ini:14: the section header"},
      {"[Memory_Mode.Base]", "[MemoryMode]", "my.ini:13: unknown section 'MemoryMode'"},
      {"[System_Config.Board]", "", "my.ini:2: 'core_clock' comes before any section"},
      {"core_clock=", "core_clock ", "my.ini:2: 'core_clock 500e6' is neither"},
      {"core_clock=500e6", "arena_cache_size=1", "my.ini:2: arena_cache_size belongs in a [Memory_Mode.NAME]"},
      {"axi1_port=Dram", "", "my.ini:1: system configuration 'Board' has no axi1_port"},
      {"=Dram", "=OffChipFlash", "arena_mem_area=Axi1, which must be Sram or Dram"},
      {"cache_mem_area=Axi0", "cache_mem_area=Axi1", "which must be Sram, but"},
      {"Board]", "Bored]", "there is no system configuration 'Board'; did you mean 'Bored'?"},
      {kClean, "; nothing", "my.ini: the file has no [System_Config.NAME]"},
  }));
  const std::string error = Describe(Resolve(Edited(from, to)));
  CAPTURE(error, message);
  CHECK(error.find(message) != std::string::npos);
}

TEST_CASE("nothing is skipped or assumed in silence") {
  const auto [from, to, message] = GENERATE(table<const char*, const char*, const char*>({
      {"[Memory_Mode.Base]", "[flake8]\nselect =\n  E1\n[Memory_Mode.Base]", "my.ini:13: section 'flake8' is skipped"},
      {"[Memory_Mode.Base]", "[DEFAULT]\nauthor=me\n[Memory_Mode.Base]", "my.ini:14: unknown key 'author' is skipped"},
      {"[Memory_Mode.Base]", "[mypy]\nexclude =\n  [a-z]+.py\n[Memory_Mode.Base]", "section 'mypy' is skipped"},
      {"[Memory_Mode.Base]", "[Memory_Map]\nflash=0\n[Memory_Mode.Base]", "section 'Memory_Map' is skipped"},
      {"[Memory_Mode.Base]", "[about]\nby=\u201CJos\xE9\u201D\n[Memory_Mode.Base]", "section 'about' is skipped"},
      {"Sram_burst_length=32\n", "", "assuming Sram_burst_length=64"},
      {"core_clock=500e6", "core_clock=500", "write 500MHz"},
      {"=250", "=250\nOnChipFlash_clock_scale=1", "my.ini:13: OnChipFlash_clock_scale has no effect"},
  }));
  const auto resolved = Resolve(Edited(from, to));
  REQUIRE(resolved.ok());
  const std::string warnings = absl::StrJoin(resolved->warnings, "\n");
  CAPTURE(warnings, message);
  CHECK(warnings.find(message) != std::string::npos);
}

TEST_CASE("a default that a standard section does not take gets a warning") {
  const auto resolved = Resolve(absl::StrCat(kClean, "[DEFAULT]\ncore_clock=1MHz\n"), "Ethos_U65_High_End");
  REQUIRE(resolved.ok());
  CHECK(resolved->target.clock_hz == 1e9);
  REQUIRE(resolved->warnings.size() == 1);
  CHECK(resolved->warnings[0].starts_with("my.ini:21: core_clock has no effect"));
}

TEST_CASE("names only select sections") {
  // The port's width is the NPU's, whatever the system is called.
  CHECK(Describe(Resolve(Edited("Board", "Ethos_U55_High_End_Embedded"), "Ethos_U55_High_End_Embedded")) ==
        Describe(Resolve(kClean)));
  const auto unnamed = Resolve(kClean, "", "");
  REQUIRE(unnamed.ok());
  CHECK(unnamed->target.system_config == "Board");
  CHECK(unnamed->target.memory_mode == "Dedicated_Sram_384KB");
  CHECK(unnamed->warnings.size() == 1);
}

std::string WarningsOf(const char* npu, const char* system, const char* mode, const std::string& text = "") {
  const ConfigFile files[] = {{"my.ini", text}};
  const auto resolved = ResolveTarget(*FindNpu(npu), {files, text.empty() ? 0u : 1u}, system, mode);
  REQUIRE(resolved.ok());
  return absl::StrJoin(resolved->warnings, "\n");
}

TEST_CASE("a system that does not suit the NPU gets a warning") {
  const auto [npu, system, mode, message] = GENERATE(table<const char*, const char*, const char*, const char*>({
      {"ethos-u85-256", "Ethos_U55_High_End_Embedded", "Shared_Sram", "a U55 system, but the NPU is ethos-u85-256"},
      {"ethos-u55-256", "Ethos_U65_Embedded", "Shared_Sram", "choose one of the Ethos_U55 systems"},
      {"ethos-u65-256", "Heir", "Shared_Sram", "'Heir' describes a U55 system"},
      {"ethos-u55-128", "Board", "Mine", "puts the arena on AXI1, through which a U55 cannot write"},
      {"ethos-u55-128", "Board", "Shared_Sram", "has Dram on AXI1"},
      {"ethos-u85-1024", "Ethos_U85_SYS_DRAM_High", "Mine", "Sram_ports_used=4, but ethos-u85-1024 has 2"},
      {"ethos-u85-512", "Ethos_U85_SYS_DRAM_High", "Mine", "Dram_ports_used=2, but ethos-u85-512 has 1"},
      {"ethos-u65-512", "Ethos_U85_SYS_DRAM_Mid", "Mine", "Sram_ports_used=2, but ethos-u65-512 has 1"},
  }));
  const std::string warnings =
      WarningsOf(npu, system, mode, absl::StrCat(kClean, "[System_Config.Heir]\ninherit=Ethos_U55_Deep_Embedded\n"));
  CAPTURE(warnings, message);
  CHECK(warnings.find(message) != std::string::npos);
}

TEST_CASE("a system that suits the NPU gets none") {
  for (const Npu& npu : AllNpus()) CHECK(WarningsOf(npu.name, "", "Shared_Sram").empty());
  CHECK(WarningsOf("ethos-u85-2048", "Ethos_U85_SYS_DRAM_High", "Dedicated_Sram").empty());
  CHECK(WarningsOf("ethos-u65-256", "", "Sram_Only", "[System_Config.Ethos_U65_X]\ninherit=Ethos_U55_Deep_Embedded")
            .empty());
}

TEST_CASE("a default that needs DRAM and a fast memory says so") {
  for (const char* npu : {"ethos-u65-256", "ethos-u85-128"}) {
    const std::string warnings = WarningsOf(npu, "", "");
    CAPTURE(warnings);
    CHECK(warnings.starts_with("no memory mode was named, so Dedicated_Sram_384KB is used"));
    CHECK(warnings.find("arena in DRAM") != std::string::npos);
    CHECK(WarningsOf(npu, "", "Dedicated_Sram_384KB").empty());
    CHECK(WarningsOf(npu, "", "", "[Memory_Mode.Only]\ninherit=Dedicated_Sram").empty());
  }
  CHECK(WarningsOf("ethos-u55-128", "", "").empty());
}

TEST_CASE("a later file overrides an earlier one, with a warning") {
  const std::string name = GENERATE("b.ini", "a.ini");
  const ConfigFile files[] = {{"a.ini", kClean}, {name, "[Memory_Mode.Mine]\narena_cache_size=1MB"}};
  const auto resolved = ResolveTarget(*FindNpu("ethos-u65-256"), files, "Board", "Mine");
  REQUIRE(resolved.ok());
  CHECK(resolved->target.arena_cache_size == 1 << 20);
  CHECK(resolved->warnings ==
        std::vector<std::string>{name + ":2: arena_cache_size overrides the value from a.ini:19"});
}

}  // namespace
}  // namespace markeb::target
