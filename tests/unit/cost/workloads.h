// Targets and workloads for the tests of the cost model.
#pragma once

#include <random>

#include "cost/workload.h"
#include "support/math.h"

namespace markeb::cost {

// SRAM behind port 0, and flash (U55) or DRAM behind port 1.
inline target::Target TestTarget(const char* npu_name) {
  target::Target result{.npu = *target::FindNpu(npu_name)};
  result.memories[1] = {target::MemoryKind::kOffChipFlash, 1, 1, 128, 64, 64};
  if (result.npu.isa == target::Isa::kU85) {
    result.memories = {
        {{target::MemoryKind::kSram, 32, 2, 64, 32, 32}, {target::MemoryKind::kDram, 12, 1, 128, 500, 250, 64, 32}}};
  } else if (result.npu.port_bytes == 16) {
    result.memories = {{{target::MemoryKind::kSram, 16}, {target::MemoryKind::kDram, 3.75, 1, 128, 500, 250}}};
  }
  return result;
}

inline Access Map(const Hwc& shape, DataType type = DataType::kInt8, Layout layout = Layout::kBricks) {
  return {.type = type, .layout = layout, .shape = shape, .pixel_bytes = shape.c * SizeOf(type)};
}

// An unpadded operation with weights of one byte each, in SRAM.
inline Workload Layer(Function function, const Hwc& output, int64_t input_depth, int64_t taps = 1, int64_t stride = 1,
                      DataType type = DataType::kInt8) {
  Workload workload{.function = function};
  workload.window.y = workload.window.x = {.taps = taps, .stride = stride};
  workload.ifm = Map({(output.h - 1) * stride + taps, (output.w - 1) * stride + taps, input_depth}, type);
  workload.ofm = Map(output, type);
  if (IsBinary(function)) workload.ifm2 = workload.ifm;
  if (HasWeights(function)) {
    workload.wide_accumulator = type == DataType::kInt16;
    workload.weight_bytes = RoundUp(taps * taps * output.c * (MixesChannels(function) ? input_depth : 1), 16);
    workload.scale_bytes = RoundUp(10 * output.c, 16);
  }
  return workload;
}

inline Workload RandomLayer(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<int64_t> values) { return values.begin()[random() % values.size()]; };
  constexpr Function kFunctions[] = {Function::kConvolution, Function::kConvolution, Function::kConvolution,
                                     Function::kDepthwise,   Function::kMaxPool,     Function::kAdd};
  const Function function = kFunctions[random() % 6];
  const int64_t width = pick({1, 5, 7, 10, 14, 20, 28, 48, 56, 112});
  const Hwc output = {std::min(width, pick({1, 2, 3, 4, 8, 200, 200})), width,
                      pick({2, 8, 16, 24, 32, 64, 96, 144, 256, 576})};
  const int64_t depth = MixesChannels(function) ? pick({3, 8, 16, 24, 32, 64, 96, 192, 384}) : output.c;
  int64_t taps = IsElementwise(function) ? 1 : pick({3, 3, 3, 5});
  if (MixesChannels(function) && random() % 3 > 0) taps = 1;
  const int64_t stride = taps > 1 ? pick({1, 1, 2}) : 1;
  Workload workload = Layer(function, output, depth, taps, stride, random() % 8 ? DataType::kInt8 : DataType::kInt16);
  if (random() % 3 == 0) workload.ifm.layout = Layout::kNhwc;
  if (random() % 3 == 0) workload.ofm.layout = Layout::kNhwc;
  workload.weight_port = random() % 3 == 0;
  return workload;
}

}  // namespace markeb::cost
