#include "sim/estimator_workload.h"

#include <algorithm>
#include <cstdlib>

namespace markeb::sim {
namespace {

cost::Access AccessOf(const target::Target& target, const FeatureMap& map, const Hwc& shape) {
  return {.type = map.type,
          .layout = map.layout,
          .port = target.PortOf(map.region),
          .shape = {std::max<int64_t>(shape.h, 1), std::max<int64_t>(shape.w, 1), std::max<int64_t>(shape.c, 1)},
          .pixel_bytes = std::abs(map.stride_x),
          .in_memory = map.in_memory()};
}

}  // namespace

cost::Workload WorkloadOf(const target::Target& target, const Kernel& kernel) {
  cost::Workload workload{.function = kernel.function, .resize_y = kernel.resize_y, .resize_x = kernel.resize_x};
  if (!IsElementwise(kernel.function) && !IsResize(kernel.function)) workload.window = kernel.window;
  workload.ifm = AccessOf(target, kernel.ifm, kernel.ifm.shape);
  if (kernel.ifm2.storage != Storage::kAbsent) workload.ifm2 = AccessOf(target, kernel.ifm2, kernel.ifm2.shape);
  workload.ofm = AccessOf(target, kernel.ofm, kernel.shape);
  workload.order = kernel.order;
  workload.wide_accumulator = kernel.wide_accumulator;
  workload.scales_operands = kernel.u55.operand_scaling != isa::u55::OperandScaling::kBoth16;

  const Activation& activation = kernel.activation;
  workload.lookup = activation.lookup;
  workload.clamps = activation.clamps && SizeOf(activation.index_type) <= 2 &&
                    (activation.min > MinOf(activation.index_type) || activation.max < MaxOf(activation.index_type));

  for (const Span& span : kernel.weights) workload.weight_bytes += span.size_bytes;
  for (const Span& span : kernel.scales) workload.scale_bytes += span.size_bytes;
  workload.weight_port = target.PortOf((workload.weight_bytes > 0 ? kernel.weights[0] : kernel.scales[0]).region);
  workload.weight_format = kernel.weight_format;
  return workload;
}

double MacsOf(const cost::Workload& workload) {
  if (!HasWeights(workload.function) && workload.function != Function::kMatMul) return 0;
  const double depth = MixesChannels(workload.function) ? workload.ifm.shape.c : 1;
  return depth * workload.ofm.shape.Elements() * workload.window.y.taps * workload.window.x.taps;
}

}  // namespace markeb::sim
