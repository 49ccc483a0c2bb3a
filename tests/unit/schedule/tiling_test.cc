// The worked examples of the headers in schedule/tiling, along each axis.
#include "catch.h"
#include "schedule/searched.h"
#include "schedule/tiling/cascade.h"

namespace markeb::schedule {
namespace {

constexpr const char* kTwoConvolutions = R"(
  %x = input : i8[1,4,4,16]
  %a = conv2d %x weights=random(1) : i8[1,4,4,64]
  %y = depthwise %a weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,4,4,64]
  output %y)";

TEST_CASE("a storage lives from its first writer to its last reader, and an output to the end") {
  const Searched searched(kTwoConvolutions);
  const Liveness& liveness = searched.analysis.liveness;
  CHECK(liveness.Of(searched.Storage("x")).first_write == kBeforeStart);
  CHECK(liveness.LiveRange(searched.Storage("x")) == Range{0, 1});
  CHECK(liveness.LiveRange(searched.Storage("a")) == Range{0, 2});
  CHECK(liveness.Of(searched.Storage("y")).last_use == liveness.end());
}

TEST_CASE("a window's reader lags by a line, along rows or columns and in either direction") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns);
  const Direction direction = GENERATE(Direction::kForward, Direction::kBackward);
  Searched searched(kTwoConvolutions);
  const OperandSweep& read = searched.analysis.sweeps.Of({1}, axis, direction).reads[0];
  CHECK(read.pending_from == std::vector<int32_t>{0, 0, 1, 2, kNoLine});
  CHECK(read.touched_to == std::vector<int32_t>{0, 2, 3, 4, 4});

  Cascade cascade(searched.analysis.liveness, searched.analysis.sweeps);
  cascade.Reset(2, {axis, Pace{1}, direction});
  cascade.Prepend();
  cascade.Prepend();
  REQUIRE(cascade.rounds() == 5);
  const auto line = [&](int64_t index) {
    if (direction == Direction::kBackward) index = 3 - index;
    return Narrowed({{}, {4, 4, 64}}, axis, {index, index + 1});
  };
  for (int done = 0; done < 4; ++done) {
    CHECK(cascade.TileIn(0, 4 - done) == line(done));
    CHECK(cascade.TileIn(1, 3 - done) == line(done));
  }
  const Cascade::Track& between = cascade.TrackOf(searched.Storage("a"));
  CHECK(between.LiveLines(1) == Range{1, 4});
  CHECK(between.Measure().lines == 3);
  CHECK(between.Measure().carried);
}

TEST_CASE("along channels a depthwise kernel carries nothing, and a convolution reads all of its input") {
  Searched searched(kTwoConvolutions);
  Cascade cascade(searched.analysis.liveness, searched.analysis.sweeps);
  cascade.Reset(2, {Axis::kChannels});
  cascade.Prepend();
  cascade.Prepend();
  CHECK(cascade.TilesOf(0).count == 4);
  CHECK(cascade.TilesOf(0).largest == Hwc{4, 4, 16});
  CHECK(cascade.TrackOf(searched.Storage("a")).Measure().lines == 16);
  CHECK_FALSE(cascade.TrackOf(searched.Storage("a")).Measure().carried);
  CHECK(cascade.TrackOf(searched.Storage("x")).LiveLines(0) == Range{0, 16});
}

}  // namespace
}  // namespace markeb::schedule
