#include <algorithm>
#include <functional>
#include <random>

#include "catch.h"
#include "isa/registers.h"
#include "nothing.h"
#include "stream_bench.h"

namespace markeb::lowering {
namespace {

using enum DataType;
using enum Function;

constexpr const char* kU55 = "ethos-u55-128";
constexpr const char* kU85 = "ethos-u85-256";
constexpr int64_t kSlot = 1 << 14;
const OutputStage kPlain;

#define REQUIRE_OK(expression) REQUIRE(MessageOf(expression) == kNothing)

// From the start of slot `from` to that of slot `to`, with dense maps.
KernelOperation Unary(Function function, DataType type, const Hwc& shape, int from = 0, int to = 1) {
  return {.function = function,
          .ifm = {DenseMap(type, shape, from * kSlot)},
          .shape = shape,
          .ofm = DenseMap(type, shape, to * kSlot)};
}

KernelOperation Binary(Function function, DataType type, const Hwc& shape) {
  KernelOperation op = Unary(function, type, shape, 0, 2);
  op.ifm2 = {DenseMap(type, shape, kSlot)};
  return op;
}

KernelOperation Storing(KernelOperation op, DataType type) {
  op.ofm = DenseMap(type, op.ofm.shape, op.ofm.base);
  return op;
}

KernelOperation Windowed(KernelOperation op, const WindowAxis& y, const WindowAxis& x) {
  const auto inputs = [](const WindowAxis& axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + axis.Extent() - axis.pad_before - axis.pad_after;
  };
  op.window = {y, x};
  const Hwc shape = {inputs(y, op.shape.h), inputs(x, op.shape.w), op.ifm.map.shape.c};
  op.ifm.map = DenseMap(op.ifm.map.type, shape, op.ifm.map.base, op.ifm.map.layout);
  return op;
}

OutputStage Tabulated(Lookup lookup, int seed) {
  OutputStage stage = {.lookup = lookup};
  const bool wide = lookup == Lookup::kInt16 || lookup == Lookup::kInt16ToInt32;
  for (int i = 0; i < (wide ? 513 : 256); ++i) stage.table.push_back((i * (2 * seed + 3) + seed) % 251 - 125);
  return stage;
}

Filter FilterFor(const KernelOperation& op) {
  Filter filter = {op.shape.c, op.window.y.taps, op.window.x.taps, op.function == kDepthwise ? 1 : op.ifm.map.shape.c};
  for (int i = 0; i < filter.output_depth * filter.height * filter.width * filter.input_depth; ++i) {
    filter.values.push_back(static_cast<int16_t>(i * 37 % 41 - 20));
  }
  for (int i = 0; i < filter.output_depth; ++i) {
    filter.biases.push_back(50 * i - 300);
    filter.scales.push_back({20000u + i, 22});
  }
  return filter;
}

// Operations on a few overlapping places, so that most of them conflict with a recent one.
class RandomProgram {
 public:
  RandomProgram(StreamBench& bench, int seed) : bench_(bench), random_(seed) {}

  Status AddOperation() {
    from_ = (to_ + (Pick(0, 2) == 0 ? Pick(1, 3) : 0)) % 4;
    to_ = (from_ + Pick(2, 3)) % 4;
    if (Pick(0, 5) == 0) {
      const int64_t size = 16 * Pick(1, 100);
      return bench_.Add(CopyOperation{{1, from_ * kSlot, size}, {1, to_ * kSlot + 16 * Pick(0, 20), size}});
    }
    constexpr Function kFunctions[] = {kConvolution, kDepthwise, kMaxPool, kAveragePool, kSumPool, kSub, kMul, kMax};
    KernelOperation op = {.function = kFunctions[Pick(0, 7)], .shape = {Pick(1, 7), Pick(1, 6), 16 * Pick(1, 2)}};
    const DataType type = Pick(0, 3) == 0 ? kInt16 : kInt8;
    op.ifm.map = {.type = type, .shape = op.shape};
    if (op.function == kConvolution) op.ifm.map.shape.c = 16 * Pick(1, 3);
    if (op.function < kSumPool || op.function == kAveragePool) op = Windowed(op, Axis(op), Axis(op));
    op.ifm.map = Map(type, op.ifm.map.shape, from_);
    op.ofm = Map(type, op.shape, to_);
    OutputStage stage =
        Pick(0, 2) == 0 ? Tabulated(type == kInt8 ? Lookup::kInt8 : Lookup::kInt16, Pick(0, 9)) : kPlain;
    if (type == kInt8 && Pick(0, 1) == 0) stage.min = -50;
    if (IsBinary(op.function)) AddSecondOperand(op, stage);
    const Filter filter = FilterFor(op);
    return bench_.Add(op, stage, HasWeights(op.function) ? &filter : nullptr);
  }

 private:
  int Pick(int min, int max) { return min + static_cast<int>(random_() % (max - min + 1)); }

  WindowAxis Axis(const KernelOperation& op) {
    if (Pick(0, 1) == 0) return {.taps = Pick(1, 2), .dilation = HasWeights(op.function) ? Pick(1, 2) : 1};
    return {.taps = 3, .stride = Pick(1, 2), .pad_before = Pick(0, 1), .pad_after = 1};
  }

  FeatureMap Map(DataType type, const Hwc& shape, int slot) {
    const bool bricks = shape.c > 1 && Pick(0, 1) == 0;
    FeatureMap map = DenseMap(type, shape, slot * kSlot, bricks ? Layout::kBricks : Layout::kNhwc);
    if (!bricks || Pick(0, 1) == 0) return map;
    map.wrap_row = Pick(1, shape.h);
    map.wrap_base = map.base;
    map.base += (shape.h - map.wrap_row) * map.stride_y;
    return map;
  }

  void AddSecondOperand(KernelOperation& op, OutputStage& stage) {
    const DataType type = op.ofm.type;
    const auto side = [&](int64_t full) { return Pick(0, 2) == 0 ? 1 : full; };
    op.ifm2 = {Map(type, {side(op.shape.h), side(op.shape.w), side(op.shape.c)}, (from_ + 1) % 4)};
    if (Pick(0, 3) == 0) op.ifm2->scalar = Pick(-100, 100);
    op.reversed_operands = Pick(0, 1) == 0;
    if (op.function == kMul) stage.scale = ScaleOf(type == kInt8 ? 0.011 : 0.00004);
    if (op.function != kSub) return;
    const int headroom = type == kInt8 ? 20 : 15;
    op.ifm.stage = {type == kInt8 ? -7 : 0, headroom, ScaleOf(0.5)};
    op.ifm2->stage = {0, headroom, ScaleOf(Pick(0, 1) == 0 ? 0.5 : 0.3217)};
    if (Pick(0, 1) == 0) std::swap(op.ifm.stage, op.ifm2->stage);
    stage.scale = ScaleOf(1.3 / (1 << headroom));
    stage.rounding = Rounding::kDouble;
  }

  StreamBench& bench_;
  std::mt19937 random_;
  int from_ = 0;
  int to_ = 0;
};

TEST_CASE("random programs have no hazard and compute what their operations say") {
  int seed = 0;
  for (const target::Npu& npu : target::AllNpus()) {
    CAPTURE(npu.name);
    StreamBench bench(npu.name);
    RandomProgram program(bench, ++seed);
    for (int i = 0; i < 60; ++i) REQUIRE_OK(program.AddOperation());
    CHECK(bench.Faults() == kNothing);
  }
}

TEST_CASE("BLOCKDEP is as large as the bytes allow, and no larger than the option") {
  const auto dependency = [](int64_t block_rows, int from, int limit) {
    StreamBench bench(kU55, limit);
    KernelOperation first = Unary(kSumPool, kInt8, {16, 8, 16});
    first.blocking = {{4, 8, 16}, {1, 2, 8}};
    REQUIRE_OK(bench.Add(first, kPlain));
    KernelOperation second = Windowed(Unary(kMaxPool, kInt8, {16, 8, 16}, from, 2), {3, 1, 1, 1, 1}, {3, 1, 1, 1, 1});
    second.blocking = {{block_rows, 8, 16}, {1, 2, 8}};
    REQUIRE_OK(bench.Add(second, kPlain));
    REQUIRE(bench.Faults() == kNothing);
    return bench.AtEachKernel(isa::kBlockDep);
  };
  CHECK(dependency(8, 1, 7) == std::vector{0, 1});
  CHECK(dependency(4, 1, 7) == std::vector{0, 2});
  CHECK(dependency(4, 0, 7) == std::vector{0, 3});
  CHECK(dependency(4, 0, 1) == std::vector{0, 1});
}

TEST_CASE("double buffering waits for the older operation only") {
  StreamBench bench(kU55);
  for (int buffer : {1, 2, 1}) {
    REQUIRE_OK(bench.Add(CopyOperation{{1, 0, 256}, {1, buffer * kSlot, 256}}));
    REQUIRE_OK(bench.Add(Unary(kSumPool, kInt8, {4, 4, 16}, buffer, 3), kPlain));
  }
  REQUIRE(bench.Faults() == kNothing);
  CHECK(bench.Parameters(isa::kOpKernelWait) == std::vector{1});
  CHECK(bench.Parameters(isa::kOpDmaWait) == std::vector{0, 0, 0});
}

TEST_CASE("every transfer is waited for, with no parameter larger than Vela's") {
  const auto waits = [](const char* npu) {
    StreamBench bench(npu);
    for (int buffer = 1; buffer <= 5; ++buffer) {
      REQUIRE_OK(bench.Add(CopyOperation{{1, 0, 256}, {1, buffer * kSlot, 256}}));
    }
    for (int buffer = 1; buffer <= 5; ++buffer) {
      REQUIRE_OK(bench.Add(Unary(kSumPool, kInt8, {4, 4, 16}, buffer, 6), kPlain));
    }
    REQUIRE(bench.Faults() == kNothing);
    return bench.Parameters(isa::kOpDmaWait);
  };
  CHECK(waits(kU55) == std::vector{0, 0, 0, 0, 0});
  CHECK(waits("ethos-u65-256") == std::vector{0, 0, 0, 0, 0});
  CHECK(waits(kU85) == std::vector{1, 1, 1, 1, 0});
}

TEST_CASE("the U85 does not run ahead into a reshaped view, nor any NPU into a broadcast one") {
  const auto dependency = [](const char* npu, const KernelOperation& second) {
    StreamBench bench(npu);
    KernelOperation first = Unary(kSumPool, kInt8, {64, 16, 16}, 0, 1);
    first.blocking = {{4, 8, 16}, {1, 2, npu == kU55 ? 8 : 16}};
    REQUIRE_OK(bench.Add(first, kPlain));
    REQUIRE_OK(bench.Add(second, kPlain));
    REQUIRE(bench.Faults() == kNothing);
    return bench.AtEachKernel(isa::kBlockDep).back();
  };
  KernelOperation broadcast = Binary(kMax, kInt8, {4, 16, 16});
  broadcast.ifm2->map = DenseMap(kInt8, {1, 16, 16}, kSlot);
  for (const char* npu : {kU55, kU85}) {
    CHECK(dependency(npu, Unary(kSumPool, kInt8, {4, 16, 16}, 1, 2)) > 0);
    CHECK((dependency(npu, Unary(kSumPool, kInt8, {8, 8, 16}, 1, 2)) > 0) == (npu == kU55));
    CHECK(dependency(npu, broadcast) == 0);
  }
}

TEST_CASE("a table is loaded again only after something has destroyed it") {
  const auto loads = [](const char* npu) {
    StreamBench bench(npu);
    for (int seed : {1, 2, 1, 0, 2, 1}) {
      REQUIRE_OK(bench.Add(Unary(kSumPool, kInt8, {4, 4, 16}), seed == 0 ? kPlain : Tabulated(Lookup::kInt8, seed)));
    }
    REQUIRE(bench.Faults() == kNothing);
    return bench.Parameters(isa::kOpDmaStart).size();
  };
  CHECK(loads(kU55) == 2);
  CHECK(loads(kU85) == 2);
  CHECK(loads("ethos-u55-64") == 4);
}

TEST_CASE("the next stripe of a kernel costs two addresses and a start") {
  StreamBench bench(GENERATE(kU55, kU85));
  int64_t before = 0;
  for (int64_t row : {0, 2, 4, 6}) {
    KernelOperation op = Unary(kSumPool, kInt8, {row == 6 ? 1 : 2, 4, 16});
    op.blocking = bench.last_blocking();
    op.ifm.map.base += 64 * row;
    op.ofm.base += 64 * row;
    before = bench.size_bytes();
    REQUIRE_OK(bench.Add(op, kPlain));
    if (row == 4) CHECK(bench.size_bytes() - before == 20);
  }
  // A shorter one also has its height, and that of two tiles in each map.
  CHECK(bench.size_bytes() - before <= 44);
  CHECK(bench.Faults() == kNothing);
}

TEST_CASE("wide types, reductions and curves run on both families") {
  StreamBench bench(GENERATE(kU55, kU85));
  const Hwc shape = {3, 5, 24};
  REQUIRE_OK(bench.Add(Storing(Unary(kSumPool, kInt8, shape, 0, 1), kInt32), Tabulated(Lookup::kInt8ToInt32, 1)));
  REQUIRE_OK(bench.Add(Storing(Unary(kSumPool, kInt16, shape, 4, 0), kInt32), {.scale = {3, 0}}));
  REQUIRE_OK(bench.Add(Binary(kMul, kInt32, shape), {.scale = {1 << 30, 33}}));
  // Leading zeros are confirmed for positive numbers only, so they are counted on squares.
  KernelOperation square = Binary(kMul, kInt32, shape);
  square.ifm.map = square.ifm2->map = DenseMap(kInt32, shape, 6 * kSlot);
  square.ofm = DenseMap(kInt32, shape, 3 * kSlot);
  REQUIRE_OK(bench.Add(square, {.scale = {1, 32}}));
  REQUIRE_OK(bench.Add(Unary(kCountLeadingZeros, kInt32, shape, 3, 3), kPlain));
  KernelOperation sum = Unary(kDepthSum, kInt32, {3, 5, 1}, 2, 4);
  sum.ifm.map = DenseMap(kInt32, shape, 2 * kSlot);
  REQUIRE_OK(bench.Add(sum, {.scale = ScaleOf(0.37), .rounding = Rounding::kDouble}));
  REQUIRE_OK(bench.Add(Windowed(Unary(kAveragePool, kInt16, {1, 2, 8}, 5, 6), {25}, {5}), kPlain));
  REQUIRE_OK(bench.Add(Unary(kSumPool, kInt16, {16, 16, 32}, 5, 7), {.scale = {5, 0}, .lookup = Lookup::kSigmoid}));
  REQUIRE_OK(bench.Add(Unary(kSumPool, kInt16, {16, 16, 32}, 7, 5), {.scale = {5, 1}, .lookup = Lookup::kTanh}));
  CHECK(bench.Faults() == kNothing);
}

TEST_CASE("the U85 stores in every order") {
  StreamBench bench(kU85);
  const Hwc stored[] = {{3, 5, 18}, {5, 3, 18}, {3, 18, 5}, {5, 18, 3}, {18, 3, 5}, {18, 5, 3}};
  for (int order = 0; order <= static_cast<int>(StoreOrder::kReverseC); ++order) {
    KernelOperation op = Unary(kSumPool, order % 3 == 0 ? kInt32 : kInt8, stored[0], order % 8, (order + 1) % 8);
    op.order = static_cast<StoreOrder>(order);
    op.ofm = DenseMap(op.ofm.type, stored[order < 6 ? order : 0], op.ofm.base);
    REQUIRE_OK(bench.Add(op, kPlain));
  }
  CHECK(bench.Faults() == kNothing);
}

TEST_CASE("the U85 resizes, multiplies matrices, compares and finds maxima") {
  StreamBench bench(GENERATE("ethos-u85-128", "ethos-u85-2048"));
  for (Function function : {kResizeBilinear, kResizeNearest}) {
    KernelOperation op = Unary(function, kInt8, {8, 20, 20}, 0, function == kResizeNearest ? 1 : 2);
    op.ifm.map = DenseMap(kInt8, {4, 5, 20}, 0);
    op.resize_y = {4, 2, -1};
    op.resize_x = {8, 2, -3};
    REQUIRE_OK(bench.Add(op, {.scale = {1, function == kResizeNearest ? 0 : 5}, .rounding = Rounding::kSymmetric}));
  }
  KernelOperation product = Unary(kMatMul, kInt8, {1, 9, 40}, 1, 3);
  product.ifm = {DenseMap(kInt8, {1, 9, 70}, kSlot), {3}};
  product.ifm2 = {DenseMap(kInt8, {1, 40, 70}, 2 * kSlot), {-4}};
  REQUIRE_OK(bench.Add(product, {.scale = ScaleOf(0.002), .rounding = Rounding::kDouble}));
  REQUIRE_OK(bench.Add(Storing(Windowed(Unary(kArgMaxPool, kInt8, {3, 1, 4}, 3, 4), {}, {30}), kInt64), kPlain));
  REQUIRE_OK(bench.Add(Unary(kSumPool, kInt16, {2, 3, 5}, 3, 5), {.scale = {77, 0}, .wrap = true}));
  for (int function = static_cast<int>(kEqual); function <= static_cast<int>(kXor); ++function) {
    KernelOperation op = Binary(static_cast<Function>(function), kInt8, {2, 3, 20});
    op.ofm.base = 6 * kSlot + 128 * function;
    op.reversed_operands = true;
    REQUIRE_OK(bench.Add(op, kPlain));
  }
  CHECK(bench.Faults() == kNothing);
}

TEST_CASE("a chain loads its tables first and has one BLOCKDEP") {
  StreamBench bench(kU85);
  const Hwc shape = {8, 8, 32};
  REQUIRE_OK(bench.Add(Unary(kSumPool, kInt8, shape, 4, 1), kPlain));
  KernelOperation first = Windowed(Unary(kMaxPool, kInt8, shape), {2}, {2});
  first.ofm.chain_buffer = 0;
  REQUIRE_OK(bench.Add(first, Tabulated(Lookup::kInt8, 1)));
  KernelOperation link = Binary(kMin, kInt8, shape);
  link.blocking = bench.last_blocking();
  link.ifm.map.chain_buffer = 0;
  link.ifm2->map = DenseMap(kInt8, {1, 1, 1}, kSlot + shape.Elements() - 1);  // What the producer writes last.
  link.ofm.chain_buffer = 1;
  REQUIRE_OK(bench.Add(link, Tabulated(Lookup::kInt8, 2)));
  CHECK(bench.Add(CopyOperation{{1, 0, 16}, {1, 16, 16}}).code() == error::kInternal);
  link.ifm.map.chain_buffer = 1;
  link.ifm2->scalar = 9;
  link.ofm.chain_buffer.reset();
  CHECK(bench.Add(link, Tabulated(Lookup::kInt8ToInt32, 3)).code() == error::kUnsupported);
  REQUIRE_OK(bench.Add(link, kPlain));
  REQUIRE_OK(bench.Add(Unary(kAbs, kInt8, shape, 2, 3), kPlain));
  REQUIRE(bench.Faults() == kNothing);
  const std::vector<int> dependencies = bench.AtEachKernel(isa::kBlockDep);
  CHECK(dependencies[1] == 0);
  CHECK(dependencies[1] == dependencies[3]);
}

TEST_CASE("gather and scatter take indices of either width") {
  const DataType type = GENERATE(kInt32, kInt64);
  StreamBench bench(kU85);
  Bytes indices(4 * SizeOf(type));
  for (int i = 0; i < 4; ++i) StoreElement(type, &indices[i * SizeOf(type)], (7 * i + 3) % 10);
  const Span list = bench.AddConstant(indices);
  REQUIRE_OK(bench.Add(IndexedCopyOperation{false, {1, 3, 50}, {1, 101, 20}, list, type, 4, 5}));
  REQUIRE_OK(bench.Add(IndexedCopyOperation{true, {1, 101, 20}, {1, 200, 50}, list, type, 4, 5}));
  CHECK(bench.Faults() == kNothing);
}

TEST_CASE("what would leave the envelope is refused with the rule, and writes nothing") {
  const Hwc shape = {2, 2, 16};
  const auto with = [](KernelOperation op, const std::function<void(KernelOperation&)>& change) {
    change(op);
    return op;
  };
  OutputStage clamped_table = Tabulated(Lookup::kInt16, 1);
  clamped_table.min = 0;
  OutputStage steep_table = Tabulated(Lookup::kInt16, 1);
  steep_table.table[7] = -32768;
  steep_table.table[8] = 32767;
  const struct {
    const char* npu;
    KernelOperation op;
    OutputStage stage;
    const char* rule;
  } cases[] = {
      {kU55, Windowed(Unary(kMaxPool, kInt8, shape), {4, 4}, {}), {}, "the stride is 4"},
      {kU55, Windowed(Unary(kSumPool, kInt8, shape), {3, 1, 1, 1, 0}, {}), {}, "cannot be padded"},
      {kU55, Windowed(Unary(kAveragePool, kInt8, shape), {9, 1, 1, 1, 0}, {}), {}, "height is 9"},
      {kU55, Unary(kMaxPool, kInt8, shape), {.scale = {3, 1}}, "cannot rescale"},
      {kU55, Unary(kSumPool, kInt32, shape), {}, "from i32 to i32"},
      {kU55, Unary(kSumPool, kInt8, shape), {.scale = {1, 64}}, "shift is 64"},
      {kU55, Unary(kSumPool, kInt8, shape), {.scale = {1, 1}, .rounding = Rounding::kFloor}, "round down"},
      {kU55, Unary(kSumPool, kInt8, shape), {.wrap = true}, "saturates"},
      {kU55, Unary(kSumPool, kInt16, shape), clamped_table, "cannot follow a clamp"},
      {kU55, Binary(kMul, kInt32, shape), {.scale = {3, 2}}, "can only shift"},
      {kU55, Binary(kMul, kInt32, shape), {.scale = {1 << 30, 40}, .rounding = Rounding::kDouble}, "can only shift"},
      {kU55, Binary(kAdd, kInt32, shape), {.min = 0}, "cannot be clamped"},
      {kU55, Binary(kMin, kInt32, shape), {}, "MIN cannot go"},
      {kU55, Binary(kXor, kInt8, shape), {}, "only a U85"},
      {kU55, with(Binary(kAdd, kInt32, shape), [](auto& op) { op.ifm2->scalar = 1; }), {}, "must be in memory"},
      {kU55, with(Binary(kAdd, kInt8, shape), [](auto& op) { op.ifm.stage.scale = {3, 1}; }), {}, "whole factors"},
      {kU55, with(Binary(kAdd, kInt8, shape), [](auto& op) { op.ifm2->map.type = kUint8; }), {}, "one type"},
      {kU55, with(Unary(kAbs, kInt8, shape), [](auto& op) { op.ifm.map.stride_y = -32; }), {}, "stride of -32"},
      {kU55, with(Unary(kAbs, kInt8, shape), [](auto& op) { op.ofm.base = 0xFFFFFFF0; }), {}, "32 bits"},
      {kU85, Unary(kSumPool, kInt16, shape), steep_table, "steps by 65535"},
      {kU85, Unary(kSumPool, kInt16, shape), {.zero_point = 200}, "zero point is 200"},
      {kU85, Unary(kSumPool, kInt8, shape), {.scale = {0x80000001, 33}}, "more than 31 bits"},
      {kU85, Binary(kAdd, kInt32, shape), {.min = 0}, "cannot be clamped"},
      {kU85, Binary(kShiftLeft, kInt8, shape), {}, "cannot saturate"},
      {kU85, with(Unary(kAbs, kInt16, shape), [](auto& op) { op.ifm.stage.zero_point = 1; }), {}, "it must be 0"},
      {kU85, with(Unary(kAbs, kInt8, shape), [](auto& op) { op.order = StoreOrder::kWhc; }), {}, "HCW or CHW"},
  };
  for (const auto& refused : cases) {
    StreamBench bench(refused.npu);
    const Status status = bench.Add(refused.op, refused.stage);
    CAPTURE(refused.rule, MessageOf(status));
    CHECK(status.code() == error::kUnsupported);
    CHECK(MessageOf(status).find(refused.rule) != std::string::npos);
    CHECK(bench.size_bytes() == 0);
  }
}

}  // namespace
}  // namespace markeb::lowering
