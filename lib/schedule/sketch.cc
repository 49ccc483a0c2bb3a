#include "schedule/sketch.h"

#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/kernel_cost.h"

namespace markeb::schedule {

StatusOr<Plan> SketchPlan(const ir::Graph& graph, const target::Target& target) {
  MARKEB_ASSIGN_OR_RETURN(packing::PackedGraph packed,
                          packing::Pack(graph, packing::OrderSegments(graph), target.npu, {.chain = false}));
  Plan plan{std::make_shared<const packing::PackedGraph>(std::move(packed))};
  int64_t end = 0;
  for (const packing::Storage& storage : plan.graph->storages) {
    const bool constant = storage.role == packing::Role::kConstant;
    plan.buffers.push_back({.at = {constant ? target::kConstantRegion : target::kArenaRegion, end}});
    end += RoundUp(storage.size_bytes, target::kAlignment);
  }
  const Options options{.fast_weights = false, .sparse_weights = false};
  Memo memo(target);
  KernelCosts costs(*plan.graph, target, options, memo);
  plan.steps.emplace_back();
  for (KernelId id{0}; id.index < std::ssize(plan.graph->kernels); ++id.index) {
    const packing::Kernel& kernel = plan.kernel(id);
    if (kernel.engine == packing::Engine::kCpu) continue;
    const TileCost& cost = costs.Of(id, {.tile = kernel.shape});
    if (!cost.fits) return Unsupported("no block of it fits the NPU's buffers; use a smaller kernel or stride");
    Compute step{.kernel = id,
                 .box = {{}, kernel.shape},
                 .operands = std::vector<Access>(kernel.inputs.size()),
                 .blocking = cost.blocking};
    if (kernel.filter != nullptr) {
      const Range all{0, RoundUp(target::kScaleRecordBytes * kernel.shape.c, target::kAlignment)};
      step.weights.blob = {static_cast<int32_t>(plan.blobs.size())};
      plan.blobs.push_back(std::make_shared<const weights::Encoded>(
          weights::Encoded{{}, std::vector(target.npu.cores, all), std::vector(target.npu.weight_streams, all)}));
    }
    plan.steps[0].emplace_back(step);
  }
  return plan;
}

}  // namespace markeb::schedule
