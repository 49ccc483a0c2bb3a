#include "lowering/executable.h"

#include "lowering/command_writer.h"
#include "lowering/steps_to_operations.h"

namespace markeb::lowering {
namespace {

constexpr int64_t kMaxStreamBytes = (int64_t{1} << 24) - 64;

Status WriteStream(const schedule::Plan& plan, const std::vector<schedule::Step>& steps, StepLowerer& lowerer,
                   CommandWriter& writer, const Context& context, model::Stage& stage) {
  for (size_t index = 0; index < steps.size(); ++index) {
    if (index % 128 == 0) {
      MARKEB_RETURN_IF_ERROR(
          context.Progress("write commands", static_cast<double>(index) / static_cast<double>(steps.size())));
    }
    const int source_op = plan.kernel(std::visit([](const auto& step) { return step.kernel; }, steps[index])).source_op;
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

}  // namespace

model::Executable LayOut(const schedule::Plan& plan, int64_t arena_base) {
  model::Executable executable = {
      .arena_base = arena_base, .arena_bytes = arena_base + plan.arena_bytes, .fast_bytes = plan.fast_bytes};
  for (const packing::Segment& segment : plan.graph->segments)
    executable.stages.push_back({.cpu_node = segment.cpu_node, .inputs = segment.inputs, .outputs = segment.outputs});
  for (const packing::Declared& declared : plan.graph->declared) {
    const schedule::Buffer& buffer = plan.buffer(declared.storage);
    (declared.segment ? executable.stages[*declared.segment].placements : executable.placements)
        .push_back({declared.value, buffer.at.region,
                    buffer.at.offset + (buffer.at.region == target::kArenaRegion ? arena_base : 0)});
  }
  return executable;
}

Status Lower(const schedule::Plan& plan, const target::Npu& npu, const Options& options, const Context& context,
             model::Executable& executable, Bytes& constants) {
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const std::optional<schedule::Ring>& ring = plan.buffers[index].ring;
    const Hwc& whole = plan.graph->storages[index].shape;
    if (ring &&
        (ring->shape.w != whole.w || (ring->shape.c != whole.c && plan.buffers[index].layout != Layout::kBricks)))
      return Internal("only rings of whole rows, or of some of their bricks, can be lowered");
  }
  size_t size_bytes = constants.size();
  for (const schedule::Blob& blob : plan.blobs) size_bytes += blob->bytes.size();
  constants.reserve(size_bytes);
  StepLowerer lowerer(plan, npu, constants, executable.arena_base);
  for (size_t index = 0; index < executable.stages.size(); ++index) {
    model::Stage& stage = executable.stages[index];
    if (stage.cpu_node.valid()) continue;
    const std::unique_ptr<CommandWriter> writer =
        CommandWriter::Create(npu, options.max_block_dependency, options.io_regions_may_coincide);
    MARKEB_RETURN_IF_ERROR(WriteStream(plan, plan.steps[index], lowerer, *writer, context, stage));
  }
  return OkStatus();
}

Status CheckLowerable(const schedule::Plan& plan, const target::Npu& npu) {
  Bytes constants;
  StepLowerer lowerer(plan, npu, constants);
  const std::unique_ptr<CommandWriter> writer = CommandWriter::Create(npu, 0);
  for (const schedule::Step& step : plan.steps[0]) {
    for (const NpuOperation& operation : lowerer.Lower(step)) MARKEB_RETURN_IF_ERROR(writer->Add(operation));
  }
  if (writer->size_bytes() <= kMaxStreamBytes) return OkStatus();
  return Unsupported("its commands would pass the NPU's limit of 16 MiB; make its tensors smaller");
}

}  // namespace markeb::lowering
