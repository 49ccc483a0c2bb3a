#include "lowering/executable.h"

#include "lowering/command_writer.h"
#include "lowering/steps_to_operations.h"
#include "packing/pack.h"
#include "schedule/kernel_cost.h"
#include "schedule/order.h"
#include "schedule/plan_text.h"
#include "schedule/scheduler.h"

namespace markeb::lowering {
namespace {

constexpr int64_t kMaxStreamBytes = (int64_t{1} << 24) - 64;

Status WriteStream(const schedule::Plan& plan, const std::vector<schedule::Step>& steps, StepLowerer& lowerer,
                   CommandWriter& writer, const Context& context, Stage& stage) {
  for (size_t index = 0; index < steps.size(); ++index) {
    if (index % 128 == 0) {
      MARKEB_RETURN_IF_ERROR(
          context.Progress("write commands", static_cast<double>(index) / static_cast<double>(steps.size())));
    }
    const int source_op =
        plan.graph->kernels[std::visit([](const auto& step) { return step.kernel; }, steps[index])].source_op;
    if (stage.origins.empty() || stage.origins.back().source_op != source_op)
      stage.origins.push_back({writer.size_bytes(), source_op});
    for (const NpuOperation& operation : lowerer.Lower(steps[index])) {
      if (const Status status = writer.Add(operation); !status.ok())
        return WithContext(status, "operator %d", source_op);
    }
    if (writer.size_bytes() > kMaxStreamBytes) {
      return LimitExceeded(
          "the commands pass the NPU's limit of 16 MiB at operator %d; allow more SRAM, or split the model", source_op);
    }
  }
  stage.commands = writer.Finish();
  return OkStatus();
}

// A plan with each storage whole and apart from the others, and weights that are only a size.
StatusOr<schedule::Plan> TrialPlan(packing::PackedGraph packed, const target::Target& target) {
  schedule::Plan plan{std::make_shared<const packing::PackedGraph>(std::move(packed))};
  int64_t end = 0;
  for (const packing::Storage& storage : plan.graph->storages) {
    const bool constant = storage.role == packing::Role::kConstant;
    plan.buffers.push_back({.region = constant ? target::kConstantRegion : target::kArenaRegion, .offset = end});
    end += RoundUp(storage.size_bytes, target::kAlignment);
  }
  const schedule::Options options{.fast_weights = false, .sparse_weights = false};
  schedule::KernelCosts costs(*plan.graph, target, options);
  plan.steps.emplace_back();
  for (int index = 0; index < static_cast<int>(plan.graph->kernels.size()); ++index) {
    const packing::Kernel& kernel = plan.graph->kernels[index];
    if (kernel.engine == packing::Engine::kCpu) continue;
    const schedule::Timing& timing =
        costs.Of(index, {static_cast<int32_t>(kernel.shape.h), static_cast<int32_t>(kernel.shape.c)});
    if (!timing.fits) return Unsupported("no block of it fits the NPU's buffers; use a smaller kernel or stride");
    schedule::Compute step{index, {{}, kernel.shape}, 0, timing.blocking};
    if (kernel.filter != nullptr) {
      const Range all{0, RoundUp(10 * kernel.shape.c, target::kAlignment)};
      step.weights.index = static_cast<int>(plan.weights.size());
      plan.weights.push_back({{}, std::vector(target.npu.cores, all), std::vector(target.npu.weight_streams, all)});
    }
    plan.steps[0].emplace_back(step);
  }
  return plan;
}

}  // namespace

StatusOr<Executable> Lower(const ir::Graph& graph, const target::Target& target, const schedule::Options& options,
                           const Context& context, Bytes& constants) {
  MARKEB_ASSIGN_OR_RETURN(schedule::Plan plan, schedule::MakePlan(graph, target, options, context));
  if (options.log_plan) context.Log(Severity::kDebug, schedule::ToText(graph, plan));
  constants.reserve(constants.size() + plan.summary.encoded_weight_bytes);
  StepLowerer lowerer(plan, target.npu, constants);
  Executable executable;
  for (size_t index = 0; index < plan.graph->segments.size(); ++index) {
    const packing::Segment& segment = plan.graph->segments[index];
    Stage& stage = executable.stages.emplace_back(
        Stage{.cpu_node = segment.cpu_node, .inputs = segment.inputs, .outputs = segment.outputs});
    if (segment.cpu_node.valid()) continue;
    const std::unique_ptr<CommandWriter> writer =
        CommandWriter::Create(target.npu, options.max_block_dependency, options.io_regions_may_coincide);
    MARKEB_RETURN_IF_ERROR(WriteStream(plan, plan.steps[index], lowerer, *writer, context, stage));
  }
  for (const packing::Declared& declared : plan.graph->declared) {
    const schedule::Buffer& buffer = plan.buffers[declared.storage.index];
    (declared.segment ? executable.stages[*declared.segment].placements : executable.placements)
        .push_back({declared.value, buffer.region, buffer.offset});
  }
  executable.summary = std::move(plan.summary);
  return executable;
}

Status CheckLowerable(const ir::Graph& graph, const target::Target& target) {
  MARKEB_ASSIGN_OR_RETURN(packing::PackedGraph packed,
                          packing::Pack(graph, schedule::OrderSegments(graph), target.npu, {.chain = false}));
  MARKEB_ASSIGN_OR_RETURN(const schedule::Plan plan, TrialPlan(std::move(packed), target));
  Bytes constants;
  StepLowerer lowerer(plan, target.npu, constants);
  const std::unique_ptr<CommandWriter> writer = CommandWriter::Create(target.npu, 0);
  for (const schedule::Step& step : plan.steps[0]) {
    for (const NpuOperation& operation : lowerer.Lower(step)) MARKEB_RETURN_IF_ERROR(writer->Add(operation));
  }
  if (writer->size_bytes() <= kMaxStreamBytes) return OkStatus();
  return Unsupported("its commands would pass the NPU's limit of 16 MiB; make its tensors smaller");
}

}  // namespace markeb::lowering
