// Input: an .ini file.
#include "target/config.h"

#include <cmath>

#include "require.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace target = markeb::target;
  using markeb::fuzz::Require;

  const target::ConfigFile files[] = {{"fuzz.ini", std::string(data, data + size)}};
  const auto names = target::ListSections(files);
  if (!names.ok()) {
    Require(names.status().code() != markeb::error::kInternal, markeb::MessageOf(names.status()));
    return 0;
  }
  const target::Npu& npu = target::AllNpus()[size % target::AllNpus().size()];
  for (const bool named : {false, true}) {
    const auto resolved =
        target::ResolveTarget(npu, files, named ? names->system_configs[0] : "", named ? names->memory_modes[0] : "");
    if (!resolved.ok()) continue;
    const target::Target& result = resolved->target;
    Require(std::isfinite(result.clock_hz) && result.clock_hz > 0, "the clock is a positive number");
    Require(result.arena_cache_size.value_or(0) >= 0, "the SRAM's size is not negative");
    for (const target::Memory& memory : result.memories) {
      Require(std::isfinite(memory.bytes_per_cycle) && memory.bytes_per_cycle > 0 && memory.burst_bytes > 0 &&
                  memory.ports > 0 && memory.read_latency >= 0 && memory.write_latency >= 0,
              "each memory can move data");
    }
  }
  return 0;
}
