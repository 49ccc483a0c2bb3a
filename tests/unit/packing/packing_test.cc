#include <set>

#include "catch.h"
#include "ir/text.h"
#include "ir_tools/parser.h"
#include "packing/footprint.h"
#include "packing/pack.h"
#include "packing/strided.h"

namespace markeb::packing {
namespace {

// The stored rows that the windows of `outputs` touch, found one position at a time.
std::set<int64_t> RowsTouched(const Window& window, int64_t height, Range outputs) {
  const int64_t factor = window.upscale == Upscale::kNone ? 1 : 2;
  std::set<int64_t> rows;
  for (int64_t output = outputs.begin; output < outputs.end; ++output) {
    for (int64_t tap = 0; tap < window.y.Extent(); ++tap) {
      const int64_t at = output * window.y.stride + tap - window.y.pad_before;
      const bool inserted = window.upscale == Upscale::kZeros && at % 2 != 0;
      if (at >= 0 && at < factor * height && !inserted) rows.insert(at / factor);
    }
  }
  return rows;
}

void CheckEveryStripe(const Window& window) {
  constexpr int64_t kHeight = 9;
  const int64_t factor = window.upscale == Upscale::kNone ? 1 : 2;
  Kernel kernel{.function = Function::kConvolution,
                .window = window,
                .shape = {CeilDiv(factor * kHeight, window.y.stride), 1, 1}};
  kernel.inputs = {{{.shape = {kHeight, 1, 1}}}};
  for (int64_t begin = 0; begin < kernel.shape.h; begin += RowGranule(kernel)) {
    for (int64_t end = begin + 1; end <= kernel.shape.h; ++end) {
      const std::set<int64_t> rows = RowsTouched(window, kHeight, {begin, end});
      if (rows.empty()) continue;
      const Reach reach = Footprint(kernel, 0, Stripe(kernel, {begin, end}));
      const WindowAxis& y = reach.window.y;
      // The hardware works the height out from these.
      const int64_t implied = CeilDiv((end - begin - 1) * y.stride + y.Extent() - y.pad_before - y.pad_after, factor);
      const bool right = reach.box.begin.h == *rows.begin() && reach.box.size.h == *rows.rbegin() + 1 - *rows.begin() &&
                         implied == reach.box.size.h &&
                         factor * reach.box.begin.h - y.pad_before == begin * y.stride - window.y.pad_before;
      CAPTURE(y.taps, y.stride, y.dilation, window.y.pad_before, factor, begin, end);
      REQUIRE(right);
    }
  }
}

TEST_CASE("Footprint agrees with brute force") {
  for (const int64_t taps : {1, 2, 3, 4}) {
    for (const int64_t dilation : {1, 2}) {
      for (int64_t pad = 0; pad <= (taps - 1) * dilation; ++pad) {
        for (const int64_t stride : {1, 2, 3}) CheckEveryStripe({.y = {taps, stride, dilation, pad}});
        for (const Upscale upscale : {Upscale::kNearest, Upscale::kZeros})
          CheckEveryStripe({.y = {taps, 1, dilation, pad}, .upscale = upscale});
      }
    }
  }
}

TEST_CASE("a reshape is a view wherever the elements are evenly spaced") {
  const Strided whole = Dense({0}, {DataType::kInt16, {4, 6, 8}});
  const Strided channels = Sliced(whole, {{0, 0, 2}, {1, 1, 1}}, {4, 6, 4});
  CHECK(Reshaped(channels, {24, 2, 2})->strides == ir::Dims{16, 4, 2});
  CHECK(Reshaped(channels, {3, 8, 4})->strides == ir::Dims{128, 16, 2});
  CHECK_FALSE(Reshaped(channels, {4, 24}));
  CHECK_FALSE(Reshaped(Transposed(whole, {1, 0, 2}), {24, 8}));
  CHECK(Reinterpreted(channels, {DataType::kInt32, {4, 6, 2}})->strides == ir::Dims{96, 16, 4});
  CHECK_FALSE(Reinterpreted(Sliced(whole, {{0, 0, 1}, {1, 1, 1}}, {4, 6, 4}), {DataType::kInt32, {4, 6, 2}}));
}

PackedGraph Packed(const ir::Graph& graph) {
  std::vector<ir::NodeId> order;
  for (size_t i = 0; i < graph.nodes.size(); ++i) order.push_back({static_cast<int32_t>(i)});
  return *Pack(graph, CutIntoSegments(graph, order), *target::FindNpu("ethos-u55-128"), {});
}

TEST_CASE("an axis that is too long is split, with padding only at its real ends") {
  const ir::Graph graph = *ir::ParseGraph(R"(
    %x = input : i8[1,1,70000,1]
    %y = max_pool %x kernel=1x3 pad=[0,1,0,1] : i8[1,1,70000,1]
    output %y)");
  const std::vector<Kernel> kernels = Packed(graph).kernels;
  REQUIRE(kernels.size() == 2);
  CHECK(kernels[0].window.x == WindowAxis{3, 1, 1, 1, 0});
  CHECK(kernels[1].window.x == WindowAxis{3, 1, 1, 0, 1});
  CHECK(kernels[1].inputs[0].view.offset == kernels[0].shape.w - 1);
}

TEST_CASE("bricks are allowed only where every view starts on one") {
  const auto [begin, allowed] = GENERATE(table<std::string, bool>({{"16", true}, {"8", false}}));
  const ir::Graph graph = *ir::ParseGraph(R"(
    %x = input : i8[1,4,4,32]
    %a = max_pool %x : i8[1,4,4,32]
    %s = slice %a begin=[0,0,0,)" + begin +
                                          R"(] : i8[1,4,4,8]
    %y = max_pool %s : i8[1,4,4,8]
    output %y)");
  const PackedGraph packed = Packed(graph);
  CHECK(packed.storage(packed.kernels[0].output().storage).bricks_allowed == allowed);
  CHECK_FALSE(packed.storage(packed.outputs[0]).bricks_allowed);
}

}  // namespace
}  // namespace markeb::packing
