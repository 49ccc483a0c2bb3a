#include <algorithm>
#include <random>

#include "catch.h"
#include "ir/scalar.h"
#include "ir/verifier.h"
#include "ir_tools/interpreter.h"
#include "nothing.h"
#include "passes/checks.h"
#include "passes/speed/cheap_add.h"
#include "passes/speed/gather_taps.h"

namespace markeb::passes {
namespace {

// As TFLite derives it from three real scales.
ir::Elementwise SourceAdd(double lhs, double rhs, double output) {
  const double common = 2 * std::max(lhs, rhs);
  return {.lhs = {0, 20, ScaleOf(lhs / common)},
          .rhs = {0, 20, ScaleOf(rhs / common)},
          .stage = {.scale = ScaleOf(common / output / (1 << 20)), .rounding = Rounding::kDouble}};
}

TEST_CASE("an ADD with whole factors equals the original on every pair of inputs") {
  std::mt19937 random(1);
  const auto scale = [&] { return static_cast<float>(0.005 + (random() % 100000) * 1e-6); };
  constexpr int kRounds = 120;
  int found = 0;
  for (int round = 0; round < kRounds; ++round) {
    const double lhs = scale();
    // Equal and doubled scales make exact ties common.
    ir::Elementwise op = SourceAdd(lhs, round % 5 ? scale() : lhs, round % 4 ? scale() : 2 * lhs);
    const DataType type = round % 3 ? DataType::kInt8 : DataType::kUint8;
    if (round % 7 == 0) op.function = Function::kSub;
    for (int32_t* zero_point : {&op.lhs.zero_point, &op.rhs.zero_point, &op.stage.zero_point}) {
      *zero_point = static_cast<int32_t>(MinOf(type) + random() % 256);
    }
    if (round % 2) op.stage.min = op.stage.zero_point;

    const std::optional<ir::Elementwise> cheap = WithWholeFactors(op, type, type);
    if (!cheap) continue;
    ++found;
    for (const InputStage& stage : {cheap->lhs, cheap->rhs}) {
      CHECK((stage.left_shift == 0 && stage.scale.shift == 0 && stage.scale.multiplier <= 0xFFFF));
    }
    int differences = 0;
    for (int64_t a = MinOf(type); a <= MaxOf(type); ++a) {
      for (int64_t b = MinOf(type); b <= MaxOf(type); ++b) {
        differences += ir::ApplyStage(op.stage, ir::Combine(op, a, b, type), type) !=
                       ir::ApplyStage(cheap->stage, ir::Combine(*cheap, a, b, type), type);
      }
    }
    CAPTURE(round);
    CHECK(differences == 0);
  }
  CHECK(found > kRounds * 8 / 10);
  CHECK_FALSE(WithWholeFactors(SourceAdd(0.1, 0.2, 0.3), DataType::kInt16, DataType::kInt16));
}

ir::Conv RandomConv(std::mt19937& random, const Window& window, int64_t depth, int64_t outputs) {
  Filter filter = {outputs, window.y.taps, window.x.taps, depth};
  for (int64_t i = 0; i < outputs * window.y.taps * window.x.taps * depth; ++i) {
    filter.values.push_back(static_cast<int16_t>(random() % 255 - 127));
  }
  filter.biases.assign(outputs, 100);
  filter.scales.assign(outputs, ScaleOf(0.001));
  return {.window = window, .filter = std::make_shared<const Filter>(std::move(filter))};
}

// The graph of `conv`, gathered if `npu` is given; empty if that changes nothing.
std::optional<ir::Graph> ConvGraph(const ir::Type& type, const ir::Conv& conv, const target::Npu* npu) {
  ir::Builder builder;
  const ir::ValueId x = builder.Bind(builder.AddInput(type), 0, "x");
  const std::optional<ir::ValueId> y =
      npu ? GatherTaps(builder, *npu, x, conv, type.element) : builder.AddConv(x, conv, type.element);
  if (!y) return std::nullopt;
  builder.AddOutput(builder.Bind(*y, 1, "y"));
  return builder.Finish();
}

TEST_CASE("gathering taps into channels keeps a convolution's result") {
  const target::Npu* npu = target::FindNpu(GENERATE("ethos-u55-128", "ethos-u85-256"));
  std::mt19937 random(2);
  const auto axis = [&] {
    const auto taps = static_cast<int64_t>(1 + random() % 10);
    return WindowAxis{taps, static_cast<int64_t>(1 + random() % 3), 1, static_cast<int64_t>(random() % taps),
                      static_cast<int64_t>(random() % taps)};
  };
  int by_conv = 0;
  for (int round = 0; round < 150; ++round) {
    constexpr DataType kTypes[] = {DataType::kInt8, DataType::kUint8, DataType::kInt16};
    const auto size = [&](int least, int range) { return static_cast<int64_t>(least + random() % range); };
    const ir::Type type = {kTypes[round % 3], {size(1, 2), size(10, 8), size(10, 8), size(1, 3)}};
    ir::Conv conv = RandomConv(random, {axis(), axis()}, type.shape[3], round % 2 ? 8 : 48);
    if (SizeOf(type.element) == 1) conv.input_zero_point = conv.stage.zero_point = 77;
    const std::optional<ir::Graph> gathered = ConvGraph(type, conv, npu);
    if (!gathered) continue;
    ++by_conv;

    CAPTURE(round);
    REQUIRE(MessageOf(ir::Verify(*gathered)).empty());
    const ir::Graph original = *ConvGraph(type, conv, nullptr);
    const ir::Tensors inputs = ir::RandomInputs(original, round);
    CHECK(*ir::Interpret(*gathered, inputs) == *ir::Interpret(original, inputs));
  }
  CHECK(by_conv >= 20);
}

TEST_CASE("a convolution that fills the array is left alone") {
  const target::Npu* npu = target::FindNpu("ethos-u55-128");
  std::mt19937 random(3);
  CHECK_FALSE(ConvGraph({DataType::kInt8, {1, 16, 16, 32}}, RandomConv(random, {{3}, {3}}, 32, 64), npu));
  CHECK_FALSE(ConvGraph({DataType::kInt8, {1, 16, 16, 8}}, RandomConv(random, {{2}, {2}}, 8, 64), npu));
}

// Checks the optimised form of views(input), and returns how many transposes it has.
template <typename Views>
int64_t TransposesLeft(const char* npu, const ir::Type& input, Views views) {
  ir::Builder builder;
  const ir::ValueId x = builder.Bind(builder.AddInput(input), 0, "x");
  builder.AddOutput(builder.Bind(views(builder, x), 1, "y"));
  const ir::Graph graph = builder.Finish();
  const target::Target target = {.npu = *target::FindNpu(npu)};
  const StatusOr<ir::Graph> result = OptimizeStrictly(graph, target);
  REQUIRE(FaultOf(graph, result, target) == kNothing);
  return std::count_if(result->nodes.begin(), result->nodes.end(),
                       [](const ir::Node& node) { return std::holds_alternative<ir::Transpose>(node.op); });
}

TEST_CASE("the U55 transposes long rows by convolution") {
  const auto [shape, order, left] = GENERATE(table<ir::Dims, ir::Dims, int>({
      {{1, 3, 10, 12}, {0, 2, 3, 1}, 0},
      {{2, 19, 100}, {0, 2, 1}, 0},
      {{3, 4, 1, 96}, {3, 2, 0, 1}, 0},
      {{100, 20}, {1, 0}, 0},
      {{6, 5}, {1, 0}, 1},
      {{3, 4, 100}, {2, 1, 0}, 1},
      {{3, 4, 100}, {1, 0, 2}, 1},
  }));
  const ir::Type input = {GENERATE(DataType::kInt8, DataType::kUint8, DataType::kInt16), shape};
  const auto views = [&order = order](ir::Builder& b, ir::ValueId x) { return b.AddTranspose(x, order); };
  CHECK(TransposesLeft("ethos-u55-128", input, views) == left);
}

}  // namespace
}  // namespace markeb::passes
