// What Arm's streams do not reach. The tests on those streams are in tests/exactness/test_anchors.py.
#include "sim/simulator.h"

#include <algorithm>
#include <random>

#include "catch.h"
#include "sim/rounding.h"
#include "test_stream.h"

namespace markeb::sim {
namespace {

template <typename T>
Bytes ArenaOf(std::initializer_list<T> values) {
  Bytes arena;
  for (T value : values) Append(arena, value);
  arena.resize(kTestArenaBytes);
  return arena;
}

template <typename T>
std::vector<int64_t> ValuesAt(const Bytes& arena, int64_t offset, int count) {
  std::vector<int64_t> values;
  for (int i = 0; i < count; ++i) values.push_back(Load<T>(arena.data() + offset + i * sizeof(T)));
  return values;
}

using List = std::vector<int64_t>;

TEST_CASE("each rounding mode breaks ties its own way") {
  const auto halves = [](RoundMode mode) {
    const Scaler scale({1, 1, mode});
    return List{scale(-3), scale(-1), scale(1), scale(3)};
  };
  CHECK(halves(RoundMode::kNatural) == List{-1, 0, 1, 2});
  CHECK(halves(RoundMode::kDouble) == List{-1, 0, 1, 2});
  CHECK(halves(RoundMode::kSymmetric) == List{-2, -1, 1, 2});
  CHECK(halves(RoundMode::kTowardsZero) == List{-1, 0, 0, 1});
  CHECK(halves(RoundMode::kFloor) == List{-2, -1, 0, 1});
  // A quarter is rounded up to a half at bit 31, and then up again.
  CHECK(Scaler({1U << 30, 32, RoundMode::kDouble})(1) == 1);
  CHECK(Scaler({1U << 30, 32, RoundMode::kNatural})(1) == 0);
}

TEST_CASE("the simulator's scaling agrees with the compiler's, up to 80-bit products") {
  std::mt19937_64 random(3);
  constexpr std::pair<RoundMode, Rounding> kModes[] = {{RoundMode::kDouble, Rounding::kDouble},
                                                       {RoundMode::kNatural, Rounding::kNatural},
                                                       {RoundMode::kSymmetric, Rounding::kSymmetric},
                                                       {RoundMode::kFloor, Rounding::kFloor}};
  for (int trial = 0; trial < 20000; ++trial) {
    const int64_t bits = static_cast<int64_t>(random());
    const int64_t value = bits >> (16 + random() % 48);
    const auto multiplier = static_cast<uint32_t>(random());
    const auto shift = static_cast<int32_t>(random() % 64);
    const auto [mode, rounding] = kModes[trial % 4];
    REQUIRE(Scaler({multiplier, shift, mode})(value) ==
            std::clamp(Rescale(value, {multiplier, shift}, rounding), -Scaler::kHuge, Scaler::kHuge));
  }
}

TEST_CASE("a 32-bit sum saturates on the U55 and wraps on the U85") {
  const auto sum = [](const char* npu) {
    Bytes arena = ArenaOf<int32_t>({0x7FFFFFFF, 2});
    REQUIRE(TestStream(npu).Binary(1, 0, 4, 8, {1, 1, 1}, DataType::kInt32).Go().Run(arena).ok());
    return Load<int32_t>(arena.data() + 8);
  };
  CHECK(sum("ethos-u55-128") == 0x7FFFFFFF);
  CHECK(sum("ethos-u85-256") == -0x7FFFFFFF);
}

TEST_CASE("values that reach unknown behaviour are reported") {
  const auto cautions = [](int32_t amount) {
    Bytes arena = ArenaOf<int32_t>({1000, amount});
    const auto mode = static_cast<int>(isa::u55::ElementwiseMode::kShr);
    return TestStream("ethos-u55-128")
        .Binary(mode, 0, 4, 8, {1, 1, 1}, DataType::kInt32)
        .Go()
        .Run(arena)
        ->cautions.size();
  };
  CHECK(cautions(31) == 0);
  CHECK(cautions(32) == 1);
}

TEST_CASE("the spare channels of a brick are scrambled") {
  Bytes arena = ArenaOf<int8_t>({1, 2, 3});
  TestStream stream("ethos-u55-128");
  REQUIRE(stream.Copy(0, 0, {1, 1, 3})
              .Map(isa::kOfm, 16, {1, 1, 3}, DataType::kInt8, Layout::kBricks)
              .Go()
              .Run(arena)
              .ok());
  CHECK(ValuesAt<int8_t>(arena, 16, 3) == List{1, 2, 3});
  CHECK(ValuesAt<int8_t>(arena, 19, 13) != List(13, 0));
  CHECK(ValuesAt<int8_t>(arena, 32, 16) == List(16, 0));
}

TEST_CASE("an indexed DMA gathers and scatters") {
  const bool scatter = GENERATE(false, true);
  Bytes arena = ArenaOf<int32_t>({2, 0, 1, 10, 11, 12});
  TestStream stream("ethos-u85-256");
  stream.Dma(1 | isa::kDmaStrideMode(1) | isa::u85::kDmaIndexed(!scatter), 12, 1 | isa::u85::kDmaIndexed(scatter), 32,
             4);
  stream.Set(isa::kDmaSize0, 3).Set(isa::u85::kDmaSrcStride0, 4).Set(isa::u85::kDmaDstStride0, 4);
  stream.Set(isa::u85::kDmaIdxRegion, 1).Set(isa::u85::kDmaIdx, 0).Set(isa::u85::kDmaIdxMax, 2).Go();
  CHECK(stream.Hazards().empty());
  REQUIRE(stream.Run(arena).ok());
  CHECK(ValuesAt<int32_t>(arena, 32, 3) == (scatter ? List{11, 12, 10} : List{12, 10, 11}));
}

TEST_CASE("a loop runs while its flag is set, and an endless one is stopped") {
  // Each turn adds byte 1 to byte 0, and goes on while the sum is below byte 2.
  TestStream stream("ethos-u85-256");
  stream.Binary(static_cast<int>(isa::u85::ElementwiseMode::kAdd), 0, 1, 0, {1, 1, 1}).Go();
  stream.Binary(static_cast<int>(isa::u85::ElementwiseMode::kGreater), 2, 0, 3, {1, 1, 1}).Go();
  stream.Set(isa::kOpKernelWait, 0).SetScale(isa::u85::kOpBranch, 0, 1);
  CHECK(stream.Hazards().empty());
  Bytes arena = ArenaOf<int8_t>({0, 3, 20});
  REQUIRE(stream.Run(arena).ok());
  CHECK(arena[0] == 21);
  arena = ArenaOf<int8_t>({0, 0, 20});
  CHECK(stream.Run(arena, {}, {.max_work = 100'000}).status().code() == error::kLimitExceeded);
}

TEST_CASE("a run refuses to leave its regions") {
  Bytes arena(kTestArenaBytes);
  const Bytes constants(1024);
  const auto code = [&](const TestStream& stream) {
    return TestStream(stream).Go().Run(arena, constants).status().code();
  };
  const TestStream copy = TestStream("ethos-u65-256").Copy(0, 0);
  CHECK(code(copy) == absl::StatusCode::kOk);
  CHECK(code(TestStream(copy).Set(isa::kIfm.base[0], kTestArenaBytes - 1023)) == error::kInvalidModel);
  CHECK(code(TestStream(copy).Set(isa::kOfm.stride_y, -128)) == error::kInvalidModel);
  CHECK(code(TestStream(copy).Set(isa::kOfm.region, 0)) == error::kInvalidModel);
  CHECK(code(TestStream(copy).Dma(0, 16, 1, 0, 1024)) == error::kInvalidModel);
}

TEST_CASE("a stream that passes the check also runs, whichever bits are flipped") {
  const char* npu = GENERATE("ethos-u55-128", "ethos-u85-256");
  TestStream stream(npu);
  stream.LoadTable().Go().Set(isa::kOpDmaWait, 0).Copy(0, 16384).UseTable().Go().Binary(1, 0, 16384, 24576).Go();
  const Bytes constants(4096);
  const Environment environment = {{4096, kTestArenaBytes}, {{1, 0, kTestInputBytes}}};
  Bytes arena(kTestArenaBytes);
  FillWithNoise(arena, 4);
  std::mt19937 random(5);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Bytes damaged = stream.Finish();
    for (int flip = 0; flip <= trial % 3; ++flip) {
      const size_t bit = random() % (8 * damaged.size());
      damaged[bit / 8] ^= 1 << bit % 8;
    }
    const StatusOr<Findings> findings = CheckHazards(stream.npu(), damaged, environment);
    REQUIRE(findings.ok());
    const Status run =
        Simulator().Run(stream.npu(), damaged, {constants, {{{}, arena}}}, {.max_work = 1 << 22}).status();
    REQUIRE((run.ok() || !findings->hazards.empty()));
    accepted += findings->hazards.empty() ? 1 : 0;
  }
  CHECK((accepted > 100 && accepted < 1500));
}

}  // namespace
}  // namespace markeb::sim
