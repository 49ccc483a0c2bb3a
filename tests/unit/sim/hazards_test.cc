// Each kind of damage is shown beside the stream that lacks only it.
#include "sim/hazards.h"

#include "catch.h"
#include "test_stream.h"

namespace markeb::sim {
namespace {

namespace u55 = isa::u55;
namespace u85 = isa::u85;
using isa::kIfm;
using isa::kIfm2;
using isa::kOfm;

constexpr const char* kU55 = "ethos-u55-128";
constexpr const char* kU65 = "ethos-u65-256";
constexpr const char* kU85 = "ethos-u85-256";
constexpr int kAddMode = 1;
// Free places in the arena.
constexpr int64_t kA = 16384;
constexpr int64_t kB = 24576;
constexpr int64_t kC = 32768;

struct Damage {
  isa::Code code;
  int64_t value;
  const char* hazards;
};

void CheckDamage(const TestStream& sound, std::initializer_list<Damage> damages) {
  CHECK(TestStream(sound).Go().Hazards().empty());
  for (const Damage& damage : damages) {
    CAPTURE(damage.code, damage.value);
    CHECK(TestStream(sound).Set(damage.code, damage.value).Go().Hazards() == damage.hazards);
  }
}

TEST_CASE("one wrong register is found on every NPU") {
  const char* npu = GENERATE(as<const char*>{}, kU55, "ethos-u55-64", "ethos-u65-512", kU85);
  CAPTURE(npu);
  CheckDamage(TestStream(npu).Copy(0, kA), {{0x3FF, 0, "malformed stream"},
                                            {isa::kOpIrq, 0, "malformed stream"},
                                            {isa::kOpStop, 0xFFFF, "malformed stream"},
                                            {kIfm.region, 8, "malformed stream"},
                                            {kOfm.base[0], kTestArenaBytes - 1023, "access out of bounds"},
                                            {kIfm.region, 2, "access out of bounds"},
                                            {kIfm.base[0], kTestInputBytes - 1023, "unwritten read"},
                                            {kOfm.base[0], 1023, "overlap"},
                                            {kOfm.base[0], 0, ""},
                                            {kOfm.stride_y, 127, "overlap"},
                                            {kIfm.stride_y, 0, "unknown behaviour"},
                                            {kIfm.height0_m1, 3, "hardware limit"},
                                            {isa::kKernelStride, 0x004, "hardware limit"},
                                            {isa::kActivationMax, -129, "unknown behaviour"},
                                            {isa::kOfmBlockDepthM1, 7, "illegal block"}});
  CHECK(TestStream(npu).Copy(0, 0).Set(kOfm.region, 0).Go().Hazards() == "forbidden write");
  CHECK(TestStream(npu).Omit(isa::kIfmUpscale).Copy(0, kA).Go().Hazards() == "unwritten register");
  CHECK(TestStream(npu).Copy(0, kA).Map(kOfm, kA + 8, {8, 8, 16}, DataType::kInt8, Layout::kBricks).Go().Hazards() ==
        "misalignment");
}

TEST_CASE("the U55's SHRAM layout and limits are held to") {
  CheckDamage(TestStream(kU55).Copy(0, kA), {{u55::kIfmIbEnd, 4, "bad SHRAM layout"},
                                             {u55::kIfmIbEnd, 8, "unknown behaviour"},
                                             {u55::kAbStart, 12, "bad SHRAM layout"},
                                             {isa::kOfmBlockWidthM1, 2, "illegal block"},
                                             {isa::kOfmBlockWidthM1, 63, "illegal block, bad SHRAM layout"},
                                             {isa::kAccFormat, 2, "unknown behaviour"},
                                             {isa::kIfmUpscale, 2, "unknown behaviour"},
                                             {isa::kIfmDepthM1, 3, "unknown behaviour"},
                                             {isa::kIfmPadTop, 1, "unknown behaviour"},
                                             {isa::kActivation, 3, "unknown behaviour"},
                                             {kIfm.zero_point, 128, "unknown behaviour"},
                                             {kOfm.precision, 0x4101, "caution"},
                                             {u55::kParallelMode, 0, "malformed stream"}});
  CheckDamage(TestStream(kU55).Binary(kAddMode, 0, 4096, kA, {8, 8, 16}, DataType::kInt32),
              {{u55::kIfm2IbStart, 6, "bad SHRAM layout"},
               {u55::kOpaScale, 2, "unknown behaviour"},
               {kIfm2.zero_point, 1, "unknown behaviour"},
               {kIfm2.precision, 0x0001, "unknown behaviour"},
               {kIfm.base[0], 2, "misalignment"}});
  CHECK(TestStream("ethos-u65-512").Copy(0, kA).Set(u55::kParallelMode, 0).Go().Hazards() == "hardware limit");
  CHECK(TestStream(kU55).Dma(0, 0, 1, kA, 24).Go().Hazards() == "misalignment");
  CHECK(TestStream(kU65).Dma(0, 0, 1, kA, 24).Go().Hazards().empty());
}

TEST_CASE("the U85's buffers and limits are held to") {
  CheckDamage(TestStream(kU85).Copy(0, kA), {{isa::kAccFormat, u85::kAccMicroBlock(3), "illegal block"},
                                             {isa::kOfmBlockWidthM1, 63, ""},
                                             {isa::kOfmBlockWidthM1, 65, "illegal block"},
                                             {isa::kAccFormat, 0x110, "broken chain"},
                                             {isa::kAccFormat, 0x140, "malformed stream"},
                                             {kOfm.precision, 0x0B01, "malformed stream"},
                                             {kOfm.zero_point, 128, "hardware limit"},
                                             {isa::kIfmUpscale, 1, "unknown behaviour"}});
  CheckDamage(TestStream(kU85).Binary(kAddMode, 0, 1024, kA),
              {{kOfm.precision, 0x0901, "hardware limit"}, {isa::kIfm2Broadcast, 8, "malformed stream"}});
}

TEST_CASE("a stream must be whole") {
  const Bytes stream = TestStream(kU55).Copy(0, kA).Go().Finish();
  for (size_t size = 0; size < stream.size(); ++size) {
    const StatusOr<Findings> findings = CheckHazards(*target::FindNpu(kU55), ByteSpan(stream).first(size), {});
    REQUIRE(findings.ok());
    CHECK(findings->hazards.back().fault == Fault::kMalformed);
  }
}

TEST_CASE("a DMA and a kernel that share bytes need a wait") {
  const char* npu = GENERATE(as<const char*>{}, kU55, kU65, kU85);
  const bool waits = GENERATE(false, true);
  CAPTURE(npu, waits);
  const std::string expected = waits ? "" : "missing wait";
  const auto after_dma = [&](int64_t from, int64_t to) {
    return TestStream(npu).Dma(1, from, 1, to, 1024).Go().Set(isa::kOpDmaWait, waits ? 0 : 1);
  };
  CHECK(after_dma(0, kA).Copy(kA, kB).Go().Hazards() == expected);
  CHECK(after_dma(0, kA).Copy(2048, 0).Go().Hazards() == expected);
  CHECK(after_dma(0, kA).Copy(0, kA + 1023).Go().Hazards() == expected);
  CHECK(after_dma(0, kA).Copy(0, kA + 1024).Go().Hazards().empty());
  // The U55 runs one transfer at a time.
  CHECK(after_dma(0, kA).Dma(1, kA, 1, kB, 16).Go().Hazards() ==
        (npu == std::string(kU55) && !waits ? "caution" : expected));

  const auto after_kernel = TestStream(npu).Copy(0, kA).Go().Set(isa::kOpKernelWait, waits ? 0 : 1);
  CHECK(TestStream(after_kernel).Dma(1, kA, 1, kB, 16).Go().Hazards() == expected);
  CHECK(TestStream(after_kernel).Dma(0, 0, 1, 1008, 16).Go().Hazards() == expected);
  CHECK(TestStream(after_kernel).Copy(2048, kB).Go().Dma(0, 0, 1, 0, 16).Go().Hazards() == expected);
  CHECK(TestStream(after_kernel).Copy(2048, kB).Go().Go().Dma(0, 0, 1, 0, 16).Go().Hazards().empty());
}

TEST_CASE("a full queue is no proof that a DMA has finished") {
  const char* npu = GENERATE(as<const char*>{}, kU55, kU65, kU85);
  const bool waits = GENERATE(false, true);
  CAPTURE(npu, waits);
  TestStream stream = TestStream(npu).Dma(1, 0, 1, kA, 1024).Go();
  for (int i = 0; i < stream.npu().unfinished_dmas; ++i) stream.Dma(0, 0, 1, kC + 16 * i, 16).Go();
  if (waits) stream.Set(isa::kOpDmaWait, 0);
  const std::string expected = waits ? "" : "caution";
  CHECK(TestStream(stream).Copy(kA, kB).Go().Hazards() == expected);
  CHECK(TestStream(stream).Copy(2048, kA).Go().Hazards() == expected);
  CHECK(TestStream(stream).Copy(2048, 0).Go().Hazards() == expected);
  CHECK(TestStream(stream).Dma(0, 0, 1, kA, 16).Go().Hazards() == expected);
  CHECK(TestStream(stream).Copy(2048, kB).Go().Hazards().empty());
}

TEST_CASE("a DMA that the check has to forget is a caution") {
  TestStream stream(kU55);
  for (int i = 0; i < 64; ++i) stream.Dma(0, 0, 1, kA + 16 * i, 16).Go();
  CHECK(stream.Hazards().empty());
  CHECK(stream.Dma(0, 0, 1, kB, 16).Go().Hazards() == "caution");
}

TEST_CASE("BLOCKDEP is bounded by bytes") {
  const char* npu = GENERATE(as<const char*>{}, kU55, kU85);
  const auto hazards = [&](const TestStream& first, int64_t from, Hwc shape, int dependency) {
    return TestStream(first).Go().Copy(from, kC, shape).Set(isa::kBlockDep, dependency).Go().Hazards();
  };
  // Four blocks of four rows.
  const TestStream rows = TestStream(npu).Copy(0, kA, {16, 4, 16});
  CHECK(hazards(rows, kA, {16, 4, 16}, 3).empty());
  CHECK(hazards(rows, kA + 256, {12, 4, 16}, 2).empty());
  CHECK(hazards(rows, kA + 256, {12, 4, 16}, 3) == "block dependency");
  CHECK(hazards(rows, kA + 768, {4, 4, 16}, 1) == "block dependency");
  // The same bytes in another shape: the first block reaches the last row.
  CHECK(hazards(rows, kA, {4, 16, 16}, 0).empty());
  CHECK(hazards(rows, kA, {4, 16, 16}, 1) == "block dependency");
  // Upside down, the first rows are written last.
  TestStream reversed = rows;
  if (npu == std::string(kU85)) {
    reversed.Set(kOfm.precision, 0x0301);
  } else {
    reversed.Set(kOfm.base[0], kA + 960).Set(kOfm.stride_y, -64);
  }
  CHECK(hazards(reversed, kA, {16, 4, 16}, 0).empty());
  CHECK(hazards(reversed, kA, {16, 4, 16}, 1) == "block dependency");

  const TestStream single = TestStream(npu).Copy(0, kA, {4, 4, 16}).Go().Copy(0, kB, {4, 4, 16});
  CHECK(hazards(single, kA, {4, 4, 16}, 1).empty());
  CHECK(hazards(single, kA, {4, 4, 16}, 2) == "caution");
}

TEST_CASE("a table must be loaded, waited for and left alone") {
  const char* npu = GENERATE(as<const char*>{}, kU55, "ethos-u55-64", kU85);
  CAPTURE(npu);
  CHECK(TestStream(npu).Copy(0, kA).UseTable().Go().Hazards() == "lost table");
  CHECK(TestStream(npu).LoadTable().Go().Copy(0, kA).UseTable().Go().Hazards() == "missing wait");
  CHECK(TestStream(npu).LoadTable().Set(isa::kDmaLen, 2064).Go().Hazards() == "access out of bounds");
  const TestStream used = TestStream(npu).LoadTable().Go().Set(isa::kOpDmaWait, 0).Copy(0, kA).UseTable().Go();
  CHECK(used.Hazards().empty());
  CHECK(TestStream(used).LoadTable().Go().Hazards() == "missing wait");

  const bool shared = used.npu().TablesShareShram();
  CHECK(TestStream(used).Copy(0, kB).Go().Copy(0, kC).UseTable().Go().Hazards() == (shared ? "lost table" : ""));
  CHECK(TestStream(used).Copy(0, kB).Set(isa::kBlockDep, 1).Go().Hazards() == (shared ? "block dependency" : ""));
  CHECK(TestStream(npu).Copy(0, kA).Go().LoadTable().Go().Hazards() == (shared ? "missing wait" : ""));
}

TEST_CASE("rubbish stays rubbish") {
  const Span output = {1, kA, 1024};
  CHECK(TestStream(kU55).Copy(0, kA).Go().Hazards({output}).empty());
  CHECK(TestStream(kU55).Copy(0, kA + 1).Go().Hazards({output}) == "unwritten output");
  CHECK(TestStream(kU55).Copy(0, kA).Go().Hazards({}, {{1, kA + 1023, 1}}) == "forbidden write");

  const TestStream half_data = TestStream(kU55).Dma(1, kTestInputBytes - 512, 1, kA, 1024).Go();
  CHECK(half_data.Hazards({{1, kA, 512}}).empty());
  CHECK(half_data.Hazards({{1, kA, 513}}) == "unwritten output");

  // Writing 12 channels of a brick spoils the other 4, even where they held data.
  const auto read_back = [](int64_t depth) {
    TestStream stream(kU55);
    stream.Copy(0, 4096, {8, 8, 12}).Map(kOfm, 4096, {8, 8, 12}, DataType::kInt8, Layout::kBricks).Go();
    return stream.Copy(0, kB, {8, 8, depth}).Map(kIfm, 4096, {8, 8, depth}, DataType::kInt8, Layout::kBricks).Go();
  };
  CHECK(read_back(12).Hazards().empty());
  CHECK(read_back(13).Hazards() == "unwritten read");
}

TEST_CASE("a chain keeps its rules") {
  const auto start = [] { return TestStream(kU85).Copy(0, 0).Set(kOfm.precision, 0x8101).Set(kOfm.region, 0).Go(); };
  const auto link = [](TestStream stream) {
    return stream.Binary(kAddMode, 0, 1024, kA).Set(kIfm.precision, 0x8001).Set(kIfm.region, 0);
  };
  CheckDamage(link(start()), {{kIfm.region, 1, "broken chain"},
                              {isa::kOfmBlockWidthM1, 7, "broken chain"},
                              {isa::kOpKernelWait, 0, "broken chain"},
                              {u85::kIfmBroadcast, 1, "malformed stream"},
                              {kOfm.base[0], 16, "overlap"}});
  CHECK(start().Hazards() == "broken chain");
  CHECK(link(start().Omit(kIfm.zero_point)).Go().Hazards() == "unwritten register");
  const auto middle = [&](const TestStream& stream) {
    return link(stream).Set(kOfm.precision, 0x8101).Set(kOfm.region, 0).Go();
  };
  CHECK(link(middle(start())).Go().Hazards().empty());
  CHECK(link(middle(middle(start()))).Go().Hazards() == "broken chain");  // Four maps from memory.
}

TEST_CASE("a branch needs finished work, a real target and fresh registers") {
  const auto skip_one_word = [](TestStream stream, int64_t slip = 0) {
    return stream.Set(u85::kOpBranch, stream.size_bytes() + 12 + slip).Set(isa::kBlockDep, 0);
  };
  const TestStream running = TestStream(kU85).Copy(0, kA).Go();
  const TestStream finished = TestStream(running).Set(isa::kOpKernelWait, 0);
  CHECK(skip_one_word(finished).Hazards().empty());
  CHECK(skip_one_word(running).Hazards() == "missing wait");
  CHECK(skip_one_word(finished, -8).Hazards() == "malformed stream");
  CHECK(skip_one_word(finished).Go().Hazards() == "unwritten register");
}

TEST_CASE("huge maps are checked within the step bound") {
  constexpr Hwc kShape = {2048, 2048, 64};
  TestStream stream(kU55);
  for (int i = 0; i < 200; ++i) stream.Copy(i % 2 * kShape.Elements(), (i + 1) % 2 * kShape.Elements(), kShape).Go();
  const Environment environment = {{0, 2 * kShape.Elements()}, {{1, 0, kShape.Elements()}}};
  const StatusOr<Findings> findings = CheckHazards(stream.npu(), stream.Finish(), environment);
  REQUIRE(findings.ok());
  CHECK(findings->empty());
}

}  // namespace
}  // namespace markeb::sim
