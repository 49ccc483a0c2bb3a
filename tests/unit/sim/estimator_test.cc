#include "sim/estimator.h"

#include <random>

#include "catch.h"
#include "isa/u55/registers.h"

namespace markeb::sim {
namespace {

// SRAM moves 8 bytes a cycle after 32 cycles, and flash 1 after 64.
target::Target FlashSystem(const char* npu = "ethos-u55-128") {
  target::Target target{.npu = *target::FindNpu(npu)};
  target.memories[1] = {target::MemoryKind::kOffChipFlash, 1, 1, 128, 64, 64};
  return target;
}

struct TimedStream {
  Bytes bytes;

  TimedStream& Put(isa::Code code, int64_t value = 0) {
    isa::AppendCommand(bytes,
                       isa::HasPayload(code) ? isa::AddressCommand(code, value, 32) : isa::ShortCommand(code, value));
    return *this;
  }

  // 24 bytes of commands.
  TimedStream& Fetch(int64_t size_bytes) {
    Put(isa::kDmaSrcRegion, 0).Put(isa::kDmaDstRegion, 1).Put(isa::kDmaSize0).Put(isa::kDmaLen, size_bytes);
    return Put(isa::kOpDmaStart);
  }

  // 32x32x16 from 64 channels: 8192 cycles of the MAC array.
  TimedStream& SetUpConv(int weight_region) {
    for (const isa::MapRegisters& map : {isa::kIfm, isa::kOfm}) {
      Put(map.region, 1).Put(map.precision, 0x41).Put(map.width0_m1, 31).Put(map.height0_m1, 31);
    }
    Put(isa::kIfmDepthM1, 63).Put(isa::kOfmHeightM1, 31).Put(isa::kOfmWidthM1, 31).Put(isa::kOfmDepthM1, 15);
    Put(isa::kOfmBlockHeightM1, 7).Put(isa::kOfmBlockWidthM1, 7).Put(isa::kOfmBlockDepthM1, 15);
    Put(isa::kWeightRegion, weight_region).Put(isa::u55::kWeights[0].length, 1024);
    return Put(isa::kScaleRegion, weight_region).Put(isa::u55::kScales[0].length, 160);
  }

  StreamEstimate Nominal() {
    Put(isa::kOpStop, isa::kStopMask);
    const auto estimate = EstimateStream(FlashSystem(), bytes, cost::NominalTiming());
    REQUIRE(estimate.ok());
    int64_t shares = 0;
    for (const OperationEstimate& operation : estimate->operations) shares += operation.cycles;
    CHECK(shares == estimate->cycles);
    return *estimate;
  }
};

TEST_CASE("a DMA costs its commands, the latency and the transfer") {
  const StreamEstimate estimate = TimedStream().Fetch(4096).Nominal();
  CHECK(estimate.cycles == 24 + 64 + 4096);
  CHECK(estimate.ports[1].weight_read_bytes == 4096);
  CHECK(estimate.ports[1].command_bytes == 28);
  CHECK(estimate.ports[0].weight_write_bytes == 4096);
  CHECK(estimate.operations[0].offset == 20);
  CHECK(estimate.operations[0].bound == Bound::kPort1);
}

TEST_CASE("a convolution's traffic and MACs are counted") {
  const StreamEstimate estimate = TimedStream().SetUpConv(1).Put(isa::kOpConv).Nominal();
  CHECK(estimate.macs == 32 * 32 * 16 * 64);
  CHECK(estimate.compute_cycles == 8192);
  CHECK(estimate.ports[0].map_read_bytes == 32 * 32 * 64);
  CHECK(estimate.ports[0].map_write_bytes == 32 * 32 * 16);
  CHECK(estimate.ports[0].weight_read_bytes == 16 * (1024 + 160));
  CHECK(estimate.operations[0].bound == Bound::kPort0);
}

TEST_CASE("a DMA hides behind a kernel unless the stream waits or they share a memory") {
  const int64_t alone = TimedStream().SetUpConv(1).Put(isa::kOpConv).Nominal().cycles;
  const StreamEstimate hidden = TimedStream().SetUpConv(1).Put(isa::kOpConv).Fetch(4096).Nominal();
  CHECK(hidden.cycles <= alone + 4096 / 8 + 1);
  CHECK(hidden.operations[1].cycles == 0);
  CHECK(TimedStream().SetUpConv(1).Put(isa::kOpConv).Put(isa::kOpKernelWait).Fetch(4096).Nominal().cycles ==
        alone + 24 + 64 + 4096);
  CHECK(TimedStream().SetUpConv(0).Put(isa::kOpConv).Fetch(4096).Nominal().cycles >= 16 * (1024 + 160) + 4096);
}

TEST_CASE("block dependency hides the refill between two kernels") {
  const auto cycles = [](int dependency) {
    return TimedStream()
        .SetUpConv(1)
        .Put(isa::kOpConv)
        .Put(isa::kBlockDep, dependency)
        .Put(isa::kOpConv)
        .Nominal()
        .cycles;
  };
  // The fetch of 8x8x32 bytes, the store of 8x8x16, and one block in the output stage.
  CHECK(cycles(0) - cycles(3) == (32 + 256) + (32 + 128) + 512);
  CHECK(cycles(1) < cycles(0));
}

TEST_CASE("a long run of commands bounds the operation after it") {
  TimedStream stream;
  for (int i = 0; i < 1000; ++i) stream.Put(isa::kBlockDep);
  const StreamEstimate estimate = stream.Fetch(16).Nominal();
  CHECK(estimate.cycles == 4000 + 24 + 64 + 16);
  CHECK(estimate.operations[0].bound == Bound::kCommands);
}

TEST_CASE("any register values give an estimate or an error") {
  std::mt19937 random(3);
  int estimated = 0;
  for (int round = 0; round < 3000; ++round) {
    TimedStream stream;
    stream.SetUpConv(0).Put(isa::kKernelHeightM1).Put(isa::kKernelWidthM1).Put(isa::kKernelStride).Put(isa::kIfmPadTop);
    stream.Put(isa::kAccFormat)
        .Put(round % 3 ? isa::kOpConv : isa::kOpPool)
        .Fetch(16)
        .Put(isa::kOpStop, isa::kStopMask);
    for (int i = 0; i < 3; ++i)
      stream.bytes[random() % (stream.bytes.size() / 4) * 4 + 2 + random() % 2] = random() >> (random() % 32);
    const auto result = EstimateStream(FlashSystem(round % 2 ? "ethos-u55-128" : "ethos-u85-256"), stream.bytes);
    if (!result.ok()) continue;
    ++estimated;
    REQUIRE(result->calibrated.cycles > 0);
    REQUIRE(result->nominal_cycles > 0);
  }
  CHECK(estimated > 300);
}

}  // namespace
}  // namespace markeb::sim
