// Input: the number of the NPU, the size of the constants in units of 16 bytes (16 bits), the constants, the stream.
#include <algorithm>

#include "isa/disassembler.h"
#include "isa/payload.h"
#include "require.h"
#include "sim/estimator.h"
#include "sim/hazards.h"
#include "sim/simulator.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace sim = markeb::sim;
  namespace target = markeb::target;
  using markeb::Bytes;
  constexpr int64_t kRegionBytes = 1 << 14;

  if (size < 3) return -1;
  const target::Npu& npu = target::AllNpus()[data[0] % target::AllNpus().size()];
  const uint8_t* split = data + std::min<size_t>(size, 3 + 16 * size_t{markeb::Load<uint16_t>(data + 1)});
  // Separate copies, so that the sanitizer sees an access past the end of any of them.
  const Bytes constants(data + 3, split);
  const Bytes stream(split, data + size);
  Bytes arena(kRegionBytes);
  Bytes fast(kRegionBytes);
  sim::FillWithNoise(arena, 1);

  (void)markeb::isa::ParsePayload(stream);
  (void)markeb::isa::Disassemble(npu, stream);
  const auto estimates = sim::EstimateStream({.npu = npu}, stream);
  markeb::fuzz::Require(!estimates.ok() || estimates->calibrated.cycles >= 0, "cycles are not negative");
  (void)sim::CheckHazards(npu, stream,
                          {.region_bytes = {std::ssize(constants), kRegionBytes, kRegionBytes},
                           .inputs = {{target::kArenaRegion, 0, kRegionBytes / 2}},
                           .outputs = {{target::kArenaRegion, kRegionBytes / 2, 16}}});
  (void)sim::Simulator().Run(npu, stream, {constants, {{{}, arena, fast}}}, {.max_work = 1 << 17});
  return 0;
}
