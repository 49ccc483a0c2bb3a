#include "schedule/scheduler.h"

#include <algorithm>

#include "catch.h"
#include "schedule/built.h"

namespace markeb::schedule {
namespace {

constexpr const char* kResidual = R"(
  %x = input : i8[1,32,32,16]
  %e = conv2d %x weights=random(1) : i8[1,32,32,96]
  %d = depthwise %e weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,32,32,96]
  %p = conv2d %d weights=random(3) : i8[1,32,32,16]
  %s = add %x %p scale=[1,1] : i8[1,32,32,16]
  %y = conv2d %s weights=random(4) kernel=3x3 stride=2x2 pad=[0,0,1,1] : i8[1,16,16,32]
  output %y)";

// Maps of one size, so only overlap can save anything.
constexpr const char* kUniform = R"(
  %x = input : i8[1,32,16,16]
  %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,32,16,16]
  %b = conv2d %a weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,32,16,16]
  %c = conv2d %b weights=random(3) kernel=3x3 pad=[1,1,1,1] : i8[1,32,16,16]
  %y = conv2d %c weights=random(4) kernel=3x3 pad=[1,1,1,1] : i8[1,32,16,16]
  output %y)";

TEST_CASE("every stripe height gives the same output") {
  const char* npu = GENERATE("ethos-u55-32", "ethos-u65-512", "ethos-u85-256");
  const int rows = GENERATE(1, 2, 3, 5, 16);
  CAPTURE(npu, rows);
  const Built built = Build(kResidual, {.force_stripe_rows = rows}, {npu});
  CHECK(built.plan.summary.timeline.back().stripes == CeilDiv(16, rows));
  CheckExact(built);
}

TEST_CASE("the smallest plan has exact rings, a few channels deep, and runs through a residual fork") {
  const Built built = BuildFor(kSmallest, kResidual);
  CHECK(built.BufferOf("e").ring.value().shape == Hwc{3, 32, 16});
  CHECK(built.BufferOf("d").ring.value().shape.h == 1);
  // The input, one row of the wide map, and a few narrow rows.
  CHECK(built.ArenaBytes() <= 32 * 32 * 16 + 32 * 96 + 8 * 32 * 16);
  CheckExact(built);
}

TEST_CASE("a global pool takes its map a group of channels at a time") {
  const Built built = BuildFor(kSmallest, R"(
    %x = input : i8[1,16,16,16]
    %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,16,16,200]
    %y = max_pool %a kernel=16x16 : i8[1,1,1,200]
    output %y)");
  CHECK(built.ArenaBytes() == 2 * 16 * 16 * 16 + 208);
  CheckExact(built);
}

TEST_CASE("a cascade has any length, and keeps a long skip connection in a ring") {
  std::string text = "%x = input : i8[1,16,8,1]\n%v0 = conv2d %x weights=random(1) : i8[1,16,8,64]\n";
  for (int i = 0; i < 150; ++i)
    absl::StrAppendFormat(&text, "%%v%d = depthwise %%v%d weights=random(2) : i8[1,16,8,64]\n", i + 1, i);
  const Built built =
      BuildFor(kSmallest,
               text + "%s = add %v0 %v150 : i8[1,16,8,64]\n%y = conv2d %s weights=random(3) : i8[1,16,8,1]\noutput %y");
  REQUIRE(built.plan.summary.cascades.size() == 1);
  CHECK(built.plan.summary.cascades[0].time.size() == 153);
  CHECK(built.ArenaBytes() <= 4 * 8 * 64);
  CheckExact(built);
}

TEST_CASE(
    "a ring that only single rows are read from needs no bricks, and one that each round empties is reused in place") {
  const Built built = Build(R"(
    %x = input : i8[1,20,8,16]
    %skip = conv2d %x weights=random(1) : i8[1,20,8,5]
    %wide = conv2d %skip weights=random(2) : i8[1,20,8,16]
    %a = conv2d %wide weights=random(3) kernel=5x5 pad=[2,2,2,2] : i8[1,20,8,5]
    %s = add %a %skip : i8[1,20,8,5]
    %y = conv2d %s weights=random(4) : i8[1,20,8,16]
    output %y)",
                            {.force_stripe_rows = 3});
  CHECK(built.BufferOf("skip").layout == Layout::kNhwc);
  CHECK(built.BufferOf("skip").ring.value().wraps);
  CHECK(built.BufferOf("s").at.offset == built.BufferOf("a").at.offset);
  CheckExact(built);
}

TEST_CASE("a concatenation takes its space piece by piece, and a short branch runs before the trunk goes on") {
  const Built built = Build(R"(
    %x = input : i8[1,16,16,64]
    %trunk = conv2d %x weights=random(1) stride=2x2 : i8[1,8,8,32]
    %deep = conv2d %trunk weights=random(2) : i8[1,8,8,256]
    %last = conv2d %deep weights=random(3) : i8[1,8,8,16]
    %late = conv2d %last weights=random(4) : i8[1,8,8,256]
    %head = conv2d %x weights=random(5) : i8[1,16,16,8]
    %a = reshape %head : i8[1,2048]
    %b = reshape %late : i8[1,16384]
    %y = concat %a %b axis=1 : i8[1,18432]
    output %y)",
                            {.cascade = false, .buffer_weights = false});
  CHECK(built.CountCopies() == 0);
  CHECK(built.BufferOf("y").pieces.size() == 2);
  // The input or the deep map, the trunk, and the head's piece.
  CHECK(built.ArenaBytes() == 16384 + 2 * 2048);
  CheckExact(built);
}

TEST_CASE("outputs take the place of consumed input rows, in alternating directions") {
  const Built built = BuildFor(kSmallest, kUniform);
  CHECK(built.ArenaBytes() == (32 + 2) * 16 * 16);
  const std::vector<CascadeSummary>& cascades = built.plan.summary.cascades;
  REQUIRE(cascades.size() == 4);
  for (size_t i = 1; i < cascades.size(); ++i) CHECK(cascades[i].bottom_up != cascades[i - 1].bottom_up);
  CheckExact(built);

  CHECK(BuildFor(kSmallest, kUniform, {.overlap = false}).ArenaBytes() == 2 * 32 * 16 * 16);
}

TEST_CASE("a budget binds, and the error names the smallest that would do") {
  const int64_t smallest = BuildFor(kSmallest, kResidual).ArenaBytes();
  Built refused{Parsed(kResidual), TargetOf({})};
  const Status status = TryPlanAndLower(refused, {}, {.budget_bytes = smallest - 1});
  CHECK(status.code() == error::kOverBudget);
  CHECK(MessageOf(status).find("at least " + std::to_string(smallest) + " bytes") != std::string::npos);
  CHECK(MessageOf(status).find("'x' (16384 bytes)") != std::string::npos);

  int64_t cycles = std::numeric_limits<int64_t>::max();
  for (const int64_t budget : {smallest, smallest * 3 / 2, smallest * 8}) {
    const Built built = BuildFor({.budget_bytes = budget}, kResidual);
    CHECK(built.ArenaBytes() <= budget);
    CHECK(built.Cycles() < cycles);
    cycles = built.Cycles();
  }
  CHECK(BuildFor(kSize, kResidual).ArenaBytes() <= smallest * 5 / 4);
}

TEST_CASE("the front trades bytes for cycles") {
  const std::vector<FrontPoint> front = Build(kResidual).front;
  REQUIRE(front.size() > 2);
  for (size_t i = 1; i < front.size(); ++i) {
    CHECK(front[i].sram_bytes > front[i - 1].sram_bytes);
    CHECK(front[i].cycles < front[i - 1].cycles);
  }
}

TEST_CASE("a fast region of any size is enough, since maps can move to the arena") {
  const int64_t budget = GENERATE(0, 4000, 20000, 40000, 400000);
  const Built built = BuildFor({.budget_bytes = budget}, kResidual, {}, {"ethos-u65-256", "Dedicated_Sram"});
  CHECK(built.plan.summary.fast_bytes <= budget);
  CheckExact(built);
}

TEST_CASE("equal filters are stored once and stay in SRAM") {
  const Built built = Build(R"(
    %x = input : i8[1,1,1,64]
    %a = conv2d %x weights=random(1) : i8[1,1,1,64]
    %b = conv2d %a weights=random(1) : i8[1,1,1,64]
    %y = conv2d %b weights=random(1) : i8[1,1,1,64]
    output %y)");
  size_t stored_bytes = 0;
  for (const Blob& blob : built.plan.blobs) stored_bytes += blob->bytes.size();
  CHECK(stored_bytes < 64 * (64 + 16));
  size_t loaded_blobs = 0;
  for (const Step& step : built.plan.steps[0]) {
    if (const auto* load = std::get_if<Load>(&step)) loaded_blobs += load->blobs.size();
    if (const auto* compute = std::get_if<Compute>(&step)) CHECK(compute->weights.loaded);
  }
  CHECK(loaded_blobs == built.plan.blobs.size());
  CheckExact(built);
}

TEST_CASE("a variable is assigned as soon as its old value has been read, and two can be swapped") {
  const Built built = Build(R"(
    %x = input : i8[1,1,1,16]
    %u = variable : i8[1,1,1,16]
    %v = variable : i8[1,1,1,16]
    %a = add %x %u : i8[1,1,1,16]
    %y = conv2d %a weights=random(1) : i8[1,1,1,16]
    assign %u %v
    assign %v %u
    output %y)");
  std::vector<std::string> moves;
  for (const packing::Kernel& kernel : built.plan.graph->kernels) {
    const auto name = [&](const packing::View& view) {
      const packing::Storage& storage = built.plan.graph->storage(view.storage);
      return storage.role == packing::Role::kInternal ? "_" : built.graph.value(storage.value).name;
    };
    moves.push_back(name(kernel.inputs[0].view) + name(kernel.output()));
  }
  CHECK(moves == std::vector<std::string>{"v_", "uv", "x_", "_u", "_y"});
}

TEST_CASE("a U85 chains elementwise operations to their producer") {
  const auto chained = [](const Built& built) {
    const std::vector<sim::Kernel> operations = built.Operations();
    return std::any_of(operations.begin(), operations.end(),
                       [](const sim::Kernel& k) { return k.ofm.storage == sim::Storage::kChained; });
  };
  const Built built = Build(kResidual, {}, {"ethos-u85-256"});
  CHECK(chained(built));
  CHECK_FALSE(chained(Build(kResidual, {.chain = false}, {"ethos-u85-256"})));
  CheckExact(built);
}

}  // namespace
}  // namespace markeb::schedule
