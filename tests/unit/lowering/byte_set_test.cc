#include "lowering/stream/byte_set.h"

#include <bitset>
#include <random>

#include "catch.h"
#include "stream_bench.h"
#include "support/math.h"

namespace markeb::lowering {
namespace {

using Marks = std::bitset<8192>;

Marks EachByte(const FeatureMap& map) {
  Marks marks;
  const int64_t depth = map.layout == Layout::kBricks ? RoundUp(map.shape.c, kBrickDepth) : map.shape.c;
  ForEach({map.shape.h, map.shape.w, depth}, [&](const Hwc& at) {
    for (int64_t i = 0; i < SizeOf(map.type); ++i) marks.set(AddressOf(map, at) + i);
  });
  return marks;
}

TEST_CASE("two maps meet exactly when they share a byte") {
  std::mt19937 random(1);
  const auto pick = [&](int64_t min, int64_t max) { return min + static_cast<int64_t>(random() % (max - min + 1)); };
  const auto random_map = [&] {
    FeatureMap map = {.type = pick(0, 1) ? DataType::kInt8 : DataType::kInt16,
                      .shape = {pick(1, 5), pick(1, 4), pick(1, 5)},
                      .base = pick(2000, 2200),
                      .stride_y = 40 * pick(-3, 3) + 20,
                      .stride_x = 8 * pick(-3, 3) + 4};
    if (pick(0, 2) > 0) return map;
    map.layout = Layout::kBricks;
    map.shape.c = pick(1, 40);
    map.stride_c = 16 * pick(4, 9);
    map.stride_y = 16 * pick(20, 24);
    map.wrap_row = pick(0, map.shape.h - 1);
    map.wrap_base = 16 * pick(60, 130);
    return map;
  };

  int interleaved = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const FeatureMap a = random_map();
    const FeatureMap b = random_map();
    const bool shared = (EachByte(a) & EachByte(b)).any();
    CAPTURE(trial);
    REQUIRE(ByteSet(a).Meets(ByteSet(b)) == shared);
    interleaved += !shared && ByteSet(a).Bounds().Meets(ByteSet(b).Bounds());
  }
  CHECK(interleaved > 300);
}

TEST_CASE("the channel halves of a large tensor do not meet") {
  FeatureMap left = DenseMap(DataType::kInt8, {4000, 4000, 32}, 0);
  left.shape.c = 16;
  FeatureMap right = left;
  right.base = 16;
  CHECK_FALSE(ByteSet(left).Meets(ByteSet(right)));
  right.base = 15;
  CHECK(ByteSet(left).Meets(ByteSet(right)));
  right.region = target::kFastRegion;
  CHECK_FALSE(ByteSet(left).Meets(ByteSet(right)));
}

}  // namespace
}  // namespace markeb::lowering
