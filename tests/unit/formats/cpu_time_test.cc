#include "formats/tflite/micro/cpu_time.h"

#include <algorithm>
#include <cstdlib>

#include "catch.h"

namespace markeb::tflite {
namespace {

Tensor CpuOperand(TensorType type, Shape shape) { return {.type = type, .shape = std::move(shape)}; }

int64_t CpuCyclesOf(Operator op, std::vector<Tensor> inputs, Tensor output) {
  Subgraph subgraph = {.tensors = std::move(inputs)};
  for (int i = 0; i < std::ssize(subgraph.tensors); ++i) op.inputs.push_back(i);
  op.outputs = {static_cast<int>(subgraph.tensors.size())};
  subgraph.tensors.push_back(std::move(output));
  return EstimateCpuCycles(subgraph, op);
}

TEST_CASE("CPU estimates are within 15% of the instructions counted on a Cortex-M55") {
  const auto f32 = [](Shape shape) { return CpuOperand(TensorType::kFloat32, std::move(shape)); };
  const auto i8 = [](Shape shape) { return CpuOperand(TensorType::kInt8, std::move(shape)); };
  const auto check = [](int64_t counted, const Operator& op, std::vector<Tensor> inputs, Tensor output) {
    const int64_t estimate = CpuCyclesOf(op, std::move(inputs), std::move(output));
    CAPTURE(op.Name(), counted, estimate);
    CHECK(std::abs(estimate - counted) <= counted * 15 / 100);
  };
  const Shape map = {1, 16, 16, 8};
  const Tensor wide = CpuOperand(TensorType::kInt16, map);

  check(28'900, {Builtin::kQuantize}, {f32(map)}, i8(map));
  check(16'600, {Builtin::kDequantize}, {i8(map)}, f32(map));
  check(2'681'400, {Builtin::kConv2d}, {i8(map), i8({16, 3, 3, 8})}, i8({1, 14, 14, 16}));
  check(677'950, {Builtin::kDepthwiseConv2d}, {i8(map), i8({1, 3, 3, 8})}, i8({1, 14, 14, 8}));
  check(195'100, {Builtin::kL2Normalization}, {i8(map)}, i8(map));
  check(1'350, {Builtin::kReshape}, {i8(map)}, i8({1, 2048}));
  check(203'150, {Builtin::kTanh}, {f32(map)}, f32(map));
  check(806'150, {Builtin::kTanh}, {i8(map)}, i8(map));
  check(51'450, {Builtin::kTanh}, {wide}, wide);
  check(4'867'800, {Builtin::kCustom, "TFLite_Detection_PostProcess"},
        {f32({1, 1917, 4}), f32({1, 1917, 91}), f32({1917, 4})}, f32({}));
}

TEST_CASE("an unknown operator's CPU estimate grows with its input or its result") {
  const Operator op = GENERATE(Operator{Builtin::kCustom, "Unheard"}, Operator{static_cast<Builtin>(9999)});
  const Tensor few = CpuOperand(TensorType::kInt8, {4});
  const Tensor many = CpuOperand(TensorType::kInt8, {4000});
  CHECK(CpuCyclesOf(op, {many}, few) > CpuCyclesOf(op, {few}, few));
  CHECK(CpuCyclesOf(op, {few}, many) > CpuCyclesOf(op, {few}, few));
}

TEST_CASE("a CPU estimate stays in range whatever the operands") {
  Subgraph subgraph;
  for (const Shape& shape : {Shape{}, {0}, {0, 5, 0}, {1 << 28}, {1, 1 << 14, 1 << 14, 1}, {1 << 28, 1, 1, 1}}) {
    subgraph.tensors.push_back(CpuOperand(TensorType::kInt8, shape));
  }
  const int count = static_cast<int>(subgraph.tensors.size());
  int64_t least = INT64_MAX;
  int64_t most = 0;
  for (int code = 0; code <= static_cast<int>(kLastKnownBuiltin) + 1; ++code) {
    Operator op = {static_cast<Builtin>(code), "TFLite_Detection_PostProcess"};
    op.options = {.filter_h = INT32_MAX, .filter_w = INT32_MAX, .adj_x = true};
    for (int data = kNoTensor; data < count; ++data) {
      for (int second = kNoTensor; second < count; ++second) {
        for (int result = kNoTensor; result < count; ++result) {
          for (int32_t axis : {INT32_MIN, -1, INT32_MAX}) {
            op.inputs = {data, second, data};
            op.outputs.assign(result == kNoTensor ? 0 : 1, result);
            op.options.axis = axis;
            const int64_t cycles = EstimateCpuCycles(subgraph, op);
            least = std::min(least, cycles);
            most = std::max(most, cycles);
          }
        }
      }
    }
  }
  CHECK(least >= 1);
  CHECK(most == kMaxCpuCycles);
}

}  // namespace
}  // namespace markeb::tflite
