// Input: the number of the NPU, the size of the constants in units of 16 bytes (16 bits), the constants, the stream.
#include <algorithm>

#include "device/job.h"
#include "isa/disassembler.h"
#include "isa/payload.h"
#include "require.h"
#include "sim/estimator.h"
#include "sim/hazards.h"
#include "sim/simulator.h"

namespace {

// The regions lie in one memory, and the last two overlap.
void RunOnDevice(const markeb::target::Npu& npu, const markeb::Bytes& constants, const markeb::Bytes& stream) {
  namespace device = markeb::device;
  constexpr int64_t kPart = 1 << 15;
  markeb::Bytes memory(4 * kPart);
  const auto holds = [&](int64_t address, size_t size) { return address >= 0 && address + size <= memory.size(); };
  const device::Bus bus = {[&](int64_t address, std::span<uint8_t> bytes) {
                             if (!holds(address, bytes.size())) return false;
                             std::copy_n(memory.begin() + address, bytes.size(), bytes.begin());
                             return true;
                           },
                           [&](int64_t address, markeb::ByteSpan bytes) {
                             if (!holds(address, bytes.size())) return false;
                             std::ranges::copy(bytes, memory.begin() + address);
                             return true;
                           }};
  device::Request request = {.bases = {kPart, 3 * kPart, 3 * kPart + 256}, .command_bytes = std::ssize(stream)};
  request.bases[device::kCommandRegion] = 2 * kPart;
  bus.write(kPart, constants);
  bus.write(2 * kPart, stream);
  markeb::sim::Simulator simulator;
  int reports = 0;
  (void)device::RunJob({.npu = npu}, request, bus, simulator, {.progress = [&](auto...) { return ++reports < 2; }});
}

}  // namespace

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
  RunOnDevice(npu, constants, stream);
  return 0;
}
