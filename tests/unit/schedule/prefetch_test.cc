#include "catch.h"
#include "schedule/place/free_space.h"
#include "schedule/searched.h"

namespace markeb::schedule {
namespace {

// A long kernel with few weights, a pool, and then short kernels with many.
constexpr const char* kHeavyTail = R"(
  %x = input : i8[1,32,32,16]
  %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,32,32,32]
  %b = max_pool %a kernel=8x8 stride=3x3 : i8[1,4,4,32]
  %r = reshape %b : i8[1,1,1,512]
  %c = conv2d %r weights=random(2) : i8[1,1,1,32]
  %y = conv2d %c weights=random(3) : i8[1,1,1,256]
  output %y)";

struct Loads {
  Loads(Searched& searched, int64_t sram_bytes)
      : placed(searched.PlaceWithin(sram_bytes)), prefetched(Prefetch(placed, {}).value()) {}

  // The most kernels by which any load runs ahead of its reader.
  int64_t Reach() const {
    int64_t reach = 0;
    for (const LoadedWeights& loaded : prefetched.loaded)
      reach = std::max(reach, loaded.kernel.index - loaded.live.begin);
    return reach;
  }

  const Arrangement placed;
  const Prefetched prefetched;
};

TEST_CASE("free space gives the smallest gap that is large enough") {
  FreeSpace space = FreeSpace::Around({{16, 32}}, {0, 100});
  CHECK(space.Find(16) == 0);
  CHECK(space.Find(17) == 32);
  space.Take({40, 90});
  CHECK(space.Find(9) == 90);
  space.Intersect(FreeSpace::Around({{0, 8}}, {0, 95}));
  CHECK_FALSE(space.Find(9));
}

TEST_CASE("loads lie inside the SRAM, and clear of every map that is alive with them") {
  const int64_t sram_bytes = GENERATE(56000, 70000, 200000);
  Searched searched(kHeavyTail);
  const Loads loads(searched, sram_bytes);
  REQUIRE_FALSE(loads.prefetched.loaded.empty());
  for (const LoadedWeights& loaded : loads.prefetched.loaded) {
    CHECK(loaded.bytes.begin >= 0);
    CHECK(loaded.bytes.end <= sram_bytes);
    for (const Buffer& buffer : loads.placed.buffers)
      CHECK_FALSE((buffer.live.Meets(loaded.live) && buffer.bytes().Meets(loaded.bytes)));
  }
}

TEST_CASE("later weights set out under earlier kernels") {
  Searched deep(kHeavyTail);
  Searched shallow(kHeavyTail, {.deep_prefetch = false});
  Searched direct(kHeavyTail, {.buffer_weights = false});
  const Loads far(deep, 200000);
  const Loads near(shallow, 200000);
  const Loads none(direct, 200000);
  CHECK(far.Reach() >= 2);
  CHECK(near.Reach() <= 1);
  CHECK(none.prefetched.loaded.empty());
}

TEST_CASE("weights are fetched as far ahead as the SRAM allows") {
  const Built deep = BuildFor({.budget_bytes = 200000}, kHeavyTail);
  const Built shallow = BuildFor({.budget_bytes = 200000}, kHeavyTail, {.deep_prefetch = false});
  const Built direct = BuildFor({.budget_bytes = 200000}, kHeavyTail, {.buffer_weights = false});
  CHECK(deep.Cycles() < shallow.Cycles());
  CHECK(shallow.Cycles() < direct.Cycles());
  for (const sim::Kernel& operation : direct.Operations())
    CHECK(operation.weights[0].region == target::kConstantRegion);
  CheckExact(deep);
  CheckExact(shallow);
}

TEST_CASE("no load is made across a CPU operator") {
  Searched searched(R"(
    %x = input : i8[1,32,32,16]
    %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,32,32,16]
    %b = opaque %a : i8[1,32,32,16]
    %y = conv2d %b weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,32,32,16]
    output %y)");
  const Loads loads(searched, 200000);
  CHECK(loads.prefetched.loaded.size() >= 2);
  CHECK(loads.Reach() == 0);
}

}  // namespace
}  // namespace markeb::schedule
