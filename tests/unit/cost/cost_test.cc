#include "cost/cost.h"

#include "catch.h"
#include "cost/block_search.h"
#include "cost/blocks.h"
#include "cost/u55/shram.h"
#include "workloads.h"

namespace markeb::cost {
namespace {

double ScoreOf(const target::Target& target, const Workload& workload, const target::Blocking& blocking) {
  return Hedged(Score(Analyse(target, workload, blocking, CalibratedTiming(target.npu))),
                Score(Analyse(target, workload, blocking, NominalTiming())));
}

double BestScore(const target::Target& target, const Workload& workload) {
  const Variant& variant = VariantOf(target.npu);
  const Hwc& shape = workload.ofm.shape;
  double best = 1e30;
  for (target::Blocking blocking : variant.traversals(target.npu, workload)) {
    const Hwc step = variant.block_step(workload, blocking);
    Hwc& block = blocking.block;
    for (int64_t depth = step.c; depth < shape.c + step.c && depth <= variant.largest_block.c; depth += step.c) {
      block.c = std::min(depth, RoundUp(shape.c, blocking.micro_block.c));
      for (block.h = step.h; block.h < shape.h + step.h && block.h <= variant.largest_block.h; block.h += step.h) {
        for (block.w = step.w; block.w < shape.w + step.w && block.w <= variant.largest_block.w; block.w += step.w) {
          if (!variant.fits(target.npu, workload, blocking)) break;
          best = std::min(best, ScoreOf(target, workload, blocking));
        }
      }
    }
  }
  return best;
}

TEST_CASE("the SHRAM layout follows the block") {
  const target::Npu& npu = *target::FindNpu("ethos-u55-128");
  Workload conv = Layer(Function::kConvolution, {25, 5, 16}, 1);
  conv.window = {.y = {.taps = 10, .stride = 2}, .x = {.taps = 4, .stride = 2}};
  const target::Blocking blocking = {{10, 6, 16}, npu.micro_block, true};
  const auto layout = u55::LayOutShram(npu, conv, blocking);
  REQUIRE(layout);
  CHECK(layout->ib_end == 10);
  CHECK(layout->ab_start == 14);
  CHECK_FALSE(u55::LayOutShram(npu, conv, {{20, 6, 16}, npu.micro_block, true}));

  const auto add = u55::LayOutShram(npu, Layer(Function::kAdd, {8, 8, 32}, 32), {{8, 8, 32}, npu.micro_block});
  REQUIRE(add);
  CHECK(add->ifm2_ib_start == 6);
  CHECK(add->ib_end == 22);
  CHECK(add->ab_start == 22);
}

TEST_CASE("a table takes two banks from the smallest parts") {
  const target::Npu& npu = *target::FindNpu("ethos-u55-32");
  Workload copy = Layer(Function::kSumPool, {4, 4, 16}, 16);
  CHECK(u55::LayOutShram(npu, copy, {{4, 4, 16}, npu.micro_block})->top == 16);
  copy.lookup = Lookup::kInt8;
  CHECK(u55::LayOutShram(npu, copy, {{4, 4, 16}, npu.micro_block})->top == 14);
}

TEST_CASE("the nominal model gives the published cycles of the MAC array") {
  const target::Target target = TestTarget("ethos-u55-128");
  const auto array_cycles = [&](const Workload& workload, const Hwc& block, bool part_kernel_first) {
    return Analyse(target, workload, {block, target.npu.micro_block, part_kernel_first}, NominalTiming()).array;
  };
  const Workload conv = Layer(Function::kConvolution, {8, 8, 16}, 64, 3);
  CHECK(array_cycles(conv, {4, 8, 16}, false) == 8 * 8 * 16 * 64 * 9 / 128.0);
  CHECK(array_cycles(conv, {4, 8, 16}, true) == 8 * 8 * 16 * 64 * 12 / 128.0);
  // Four micro-blocks wait half their time for weights.
  CHECK(array_cycles(conv, {1, 8, 16}, false) == 2 * 8 * 8 * 16 * 64 * 9 / 128.0);
  CHECK(array_cycles(Layer(Function::kDepthwise, {8, 8, 16}, 16, 3), {8, 8, 16}, false) == 8 * 8 * 16 * 12 / 16.0);
}

TEST_CASE("the search loses under one percent against trying every block") {
  const target::Target target = TestTarget(
      GENERATE("ethos-u55-32", "ethos-u55-128", "ethos-u65-512", "ethos-u85-128", "ethos-u85-256", "ethos-u85-2048"));
  CAPTURE(target.npu.name);
  std::mt19937 random(1);
  constexpr int kLayers = 100;
  double loss = 0;
  for (int i = 0; i < kLayers; ++i) {
    const Workload workload = RandomLayer(random);
    const auto blocking = ChooseBlocking(target, workload);
    REQUIRE(blocking);
    const double ratio = ScoreOf(target, workload, *blocking) / BestScore(target, workload);
    CHECK(ratio < 1.15);
    loss += ratio - 1;
  }
  CHECK(loss / kLayers < 0.01);
}

TEST_CASE("a chosen block is legal, for smaller boxes too") {
  std::mt19937 random(2);
  for (const target::Npu& npu : target::AllNpus()) {
    for (int i = 0; i < 300; ++i) {
      Workload workload = RandomLayer(random);
      if (npu.isa == target::Isa::kU85 && !IsElementwise(workload.function)) {
        workload.order = static_cast<StoreOrder>(random() % 9);
      }
      CAPTURE(npu.name, i);
      const auto blocking = ChooseBlocking(TestTarget(npu.name), workload);
      REQUIRE(blocking);
      CHECK(IsLegal(npu, workload, *blocking));
      Hwc& shape = workload.ofm.shape;
      shape = {CeilDiv(shape.h, 3), CeilDiv(shape.w, 2), std::min(shape.c, blocking->block.c)};
      CHECK(IsLegal(npu, workload, *blocking));
    }
  }
}

TEST_CASE("weights in flash get a block with few positions") {
  const target::Target target = TestTarget("ethos-u55-128");
  Workload workload = Layer(Function::kConvolution, {7, 7, 256}, 256);
  workload.weight_port = 1;
  const target::Blocking blocking = *ChooseBlocking(target, workload);
  CHECK(blocking.block.h * blocking.block.w >= 49);
  CHECK(WholeNumber(Analyse(target, workload, blocking, CalibratedTiming(target.npu)).port[1]) ==
        workload.weight_bytes + workload.scale_bytes);
}

TEST_CASE("a shallow input is read part kernel first, and a deep one depth first") {
  const target::Target target = TestTarget(GENERATE("ethos-u55-128", "ethos-u85-256"));
  CHECK(ChooseBlocking(target, Layer(Function::kConvolution, {32, 32, 16}, 3, 3))->part_kernel_first);
  CHECK_FALSE(ChooseBlocking(target, Layer(Function::kConvolution, {32, 32, 16}, 64, 1))->part_kernel_first);
}

TEST_CASE("upscaling gets even blocks") {
  Workload workload = Layer(Function::kConvolution, {GENERATE(1, 7, 30), GENERATE(3, 9), 16}, 16, 3);
  workload.window.upscale = Upscale::kZeros;
  const Hwc block = ChooseBlocking(TestTarget("ethos-u55-32"), workload)->block;
  CHECK(block.h % 2 == 0);
  CHECK(block.w % 2 == 0);
}

TEST_CASE("the U85's special outputs bound its blocks") {
  const target::Target target = TestTarget("ethos-u85-256");
  Workload copy = Layer(Function::kSumPool, {40, 40, 200}, 200);
  copy.order = StoreOrder::kHcw;
  CHECK(ChooseBlocking(target, copy)->block.w % 16 == 0);
  copy.order = StoreOrder::kReverseC;
  CHECK(ChooseBlocking(target, copy)->block.c == 16);

  Workload resize = Layer(Function::kResizeBilinear, {80, 80, 32}, 32);
  resize.ifm.shape = {40, 40, 32};
  resize.resize_y = resize.resize_x = {2, 1, 0};
  const Hwc block = ChooseBlocking(target, resize)->block;
  CHECK(block.h == 1);
  CHECK(block.c == 16);
  CHECK(block.w <= 29);
}

TEST_CASE("a DMA waits for the latency and the slower memory") {
  CHECK(DmaCycles(TestTarget("ethos-u55-128"), 1, 0, 4096) == 64 + 4096);
}

}  // namespace
}  // namespace markeb::cost
