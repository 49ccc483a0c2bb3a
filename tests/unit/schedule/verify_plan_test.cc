// Plans written by hand along each axis, which pass, and then broken on purpose.
#include "schedule/verify_plan.h"

#include "catch.h"
#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/built.h"

namespace markeb::schedule {
namespace {

// Each of its axes has 4 bands, and a result's band needs only the same band of the operand.
constexpr const char* kTwoKernels = R"(
  %x = input : i8[1,8,8,64]
  %a = depthwise %x weights=random(1) : i8[1,8,8,64]
  %y = depthwise %a weights=random(2) : i8[1,8,8,64]
  output %y)";

// It starts with no steps, and with each storage whole and apart from the others.
struct HandPlan {
  explicit HandPlan(const std::string& text) : graph(Parsed(text)) {
    plan.graph = std::make_shared<packing::PackedGraph>(
        packing::Pack(graph, packing::OrderSegments(graph), TargetOf({}).npu, {}).value());
    int64_t offset = 0;
    for (const packing::Storage& storage : plan.graph->storages) {
      plan.buffers.push_back({.at = {target::kArenaRegion, offset}, .size_bytes = storage.size_bytes});
      offset += storage.size_bytes;
    }
  }

  Buffer& buffer(const std::string& name) { return plan.buffers[StorageNamed(graph, *plan.graph, name).index]; }

  Compute& Add(int kernel, Axis axis, Range bands) {
    const packing::Kernel& work = plan.kernel({kernel});
    const int64_t lines = Along(work.shape, axis) / 4;
    const Box box = Narrowed({{}, work.shape}, axis, {bands.begin * lines, bands.end * lines});
    return std::get<Compute>(
        plan.steps[0].emplace_back(Compute{{kernel}, box, std::vector<Access>(work.inputs.size())}));
  }

  void MakeRing(const std::string& name, Axis axis, int64_t bands, bool wraps) {
    Hwc shape = plan.graph->storage(StorageNamed(graph, *plan.graph, name)).shape;
    Along(shape, axis) = Along(shape, axis) / 4 * bands;
    buffer(name).ring = {shape, wraps ? std::optional(axis) : std::nullopt};
    buffer(name).size_bytes = shape.Elements();
  }

  bool Passes() const { return VerifyPlan(plan, {}).ok(); }
  bool FailsWith(const char* words) const { return MessageOf(VerifyPlan(plan, {})).find(words) != std::string::npos; }

  ir::Graph graph;
  Plan plan{.steps = {{}}};
};

TEST_CASE("a box must be written before it is read, and every box of an output must be written") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns, Axis::kChannels);
  HandPlan hand(kTwoKernels);
  hand.buffer("a").layout = GENERATE(Layout::kNhwc, Layout::kBricks);
  hand.Add(0, axis, {0, 3});
  SECTION("in order") {
    hand.Add(1, axis, {0, 3});
    CHECK(hand.FailsWith("does not keep all"));
    hand.Add(0, axis, {3, 4});
    hand.Add(1, axis, {3, 4});
    CHECK(hand.Passes());
  }
  SECTION("too soon") {
    hand.Add(1, axis, {0, 4});
    CHECK(hand.FailsWith("does not find operand 0"));
  }
}

TEST_CASE("a ring that wraps must hold all that is written ahead of its reader") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns, Axis::kChannels);
  const int bands = GENERATE(1, 2, 3);
  HandPlan hand(kTwoKernels);
  hand.buffer("a").layout = Layout::kBricks;
  hand.MakeRing("a", axis, bands, /*wraps=*/true);
  hand.Add(0, axis, {0, 2});
  hand.Add(1, axis, {0, 1});
  hand.Add(0, axis, {2, 4});
  hand.Add(1, axis, {1, 4});
  if (bands < 3) CHECK(hand.FailsWith(bands == 1 ? "has no room" : "does not find operand 0"));
  CHECK(hand.Passes() == (bands == 3));

  // Without bricks, lowering cuts an operation at the wrap, which it does only between rows.
  hand.buffer("a").layout = Layout::kNhwc;
  CHECK(hand.Passes() == (bands == 3 && axis == Axis::kRows));
}

TEST_CASE("a ring without bricks must not wrap under a window of several rows") {
  HandPlan hand(R"(
    %x = input : i8[1,8,8,64]
    %a = depthwise %x weights=random(1) : i8[1,8,8,64]
    %y = max_pool %a kernel=2x1 pad=[1,0,0,0] : i8[1,8,8,64]
    output %y)");
  hand.MakeRing("a", Axis::kRows, 3, /*wraps=*/true);
  for (int band = 0; band < 4; ++band) {
    hand.Add(0, Axis::kRows, {band, band + 1});
    hand.Add(1, Axis::kRows, {band, band + 1});
  }
  CHECK(hand.FailsWith("does not find operand 0"));
  hand.buffer("a").layout = Layout::kBricks;
  CHECK(hand.Passes());
}

TEST_CASE("a ring that is filled afresh must be read with the origin that it was written with") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns, Axis::kChannels);
  HandPlan hand(kTwoKernels);
  hand.buffer("a").layout = GENERATE(Layout::kNhwc, Layout::kBricks);
  hand.MakeRing("a", axis, 2, /*wraps=*/false);
  for (int band = 0; band < 4; ++band) {
    Compute& writer = hand.Add(0, axis, {band, band + 1});
    const Access access = writer.result = {writer.box.begin};
    hand.Add(1, axis, {band, band + 1}).operands[0] = access;
  }
  CHECK(hand.Passes());

  const auto step = [&](int index) -> Compute& { return std::get<Compute>(hand.plan.steps[0][index]); };
  SECTION("the reader has the round before's") {
    step(3).operands[0] = {};
    CHECK(hand.FailsWith("does not find operand 0"));
  }
  SECTION("the writer runs off the end") {
    step(4).result = {};
    CHECK(hand.FailsWith("has no room"));
  }
  SECTION("the buffer is smaller than the ring") {
    hand.buffer("a").size_bytes -= 16;
    CHECK(hand.FailsWith("has no room"));
  }
}

TEST_CASE("a result may lie over what has been read, but over no byte that is still needed") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns, Axis::kChannels);
  const Hwc band_strides{2 * 8 * 64, 2 * 64, 16};
  const int64_t band_bytes = Along(band_strides, axis);
  HandPlan hand(kTwoKernels);
  hand.Add(0, axis, {0, 4});
  for (int band = 0; band < 4; ++band) hand.Add(1, axis, {band, band + 1});
  const auto with_lead = [&](int64_t bytes) -> const HandPlan& {
    hand.buffer("y").at.offset = hand.buffer("a").at.offset - bytes;
    return hand;
  };
  CHECK(with_lead(8 * 8 * 64).Passes());
  CHECK(with_lead(band_bytes - 1).FailsWith("overwrites operand 0"));
  // Other than a band of rows, the first band lands on the last one of the row or the pixel before.
  CHECK(with_lead(band_bytes).Passes() == (axis == Axis::kRows));
}

TEST_CASE("an elementwise result may take its operand's very place, in boxes along any axis") {
  const Axis axis = GENERATE(Axis::kRows, Axis::kColumns, Axis::kChannels);
  HandPlan hand("%x = input : i8[1,8,8,64]\n%y = add %x %x : i8[1,8,8,64]\noutput %y");
  hand.buffer("y").at = hand.buffer("x").at;
  hand.Add(0, axis, {0, 2});
  hand.Add(0, axis, {2, 4});
  CHECK(hand.Passes());
  hand.Add(0, axis, {1, 2});
  CHECK(hand.FailsWith("does not find operand 0"));
}

TEST_CASE("one piece of a concatenation does not stand for the other") {
  const auto [axis, shape] = GENERATE(table<int, std::string>({{1, "8,4,8"}, {2, "4,8,8"}, {3, "4,4,16"}}));
  HandPlan hand(absl::StrFormat(R"(
    %%x = input : i8[1,4,4,8]
    %%a = conv2d %%x weights=random(1) : i8[1,4,4,8]
    %%b = conv2d %%x weights=random(2) : i8[1,4,4,8]
    %%y = concat %%a %%b axis=%d : i8[1,%s]
    output %%y)",
                                axis, shape));
  hand.Add(1, Axis::kRows, {0, 4});
  CHECK(hand.FailsWith("does not keep all"));
  hand.Add(0, Axis::kRows, {0, 4});
  CHECK(hand.Passes());
}

TEST_CASE("weights must be loaded where they are read, and stay there") {
  HandPlan hand(kTwoKernels);
  hand.plan.blobs = {2, std::make_shared<const weights::Encoded>(weights::Encoded{Bytes(64)})};
  const Address at{target::kFastRegion, 32};
  const auto [second, fault] = GENERATE(table<int64_t, bool>({{96, false}, {80, true}}));
  hand.plan.steps[0] = {Load{{BlobId{0}}, at}, Load{{BlobId{1}}, {at.region, second}}};
  hand.Add(0, Axis::kRows, {0, 4}).weights = {{0}, at};
  hand.Add(1, Axis::kRows, {0, 4});
  if (fault) CHECK(hand.FailsWith("does not find its weights"));
  CHECK(hand.Passes() != fault);
}

}  // namespace
}  // namespace markeb::schedule
