#include "lowering/executable.h"

#include <span>
#include <utility>

#include "lowering/command_writer.h"
#include "lowering/steps_to_operations.h"

namespace markeb::lowering {
namespace {

constexpr int64_t kMaxStreamBytes = (int64_t{1} << 24) - 64;

Status WriteStream(const schedule::Plan& plan, std::span<const schedule::Step> steps, StepLowerer& lowerer,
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

// The steps of each stage. A band ends one.
std::vector<std::span<const schedule::Step>> StepsOfStages(const schedule::Plan& plan) {
  std::vector<std::span<const schedule::Step>> stages;
  for (const std::vector<schedule::Step>& steps : plan.steps) {
    const schedule::Step* begin = steps.data();
    for (const schedule::Step& step : steps) {
      if (std::holds_alternative<schedule::NextBand>(step))
        stages.emplace_back(std::exchange(begin, &step + 1), &step + 1);
    }
    stages.emplace_back(begin, steps.data() + steps.size());
  }
  return stages;
}

void LayOutBands(const schedule::Plan& plan, model::Executable& executable) {
  const packing::BandedInput& banded = *plan.graph->banded;
  const packing::Storage& image = plan.graph->storage(banded.storage);
  const int64_t row_bytes = image.RowBytes(Layout::kNhwc);
  executable.banded_value = image.value;
  executable.bands = {.rows = banded.band_rows,
                      .size_bytes = banded.band_rows * row_bytes,
                      .count = CeilDiv(image.shape.h, banded.band_rows)};
  for (model::Placement& placement : executable.placements) {
    if (placement.value == image.value) placement.offset += banded.kept_rows * row_bytes;
  }
  const model::Stage first = executable.stages.front();
  executable.stages.resize(executable.bands->count, first);
}

}  // namespace

model::Executable LayOut(const schedule::Plan& plan, int64_t arena_base) {
  model::Executable executable = {
      .arena_base = arena_base, .arena_bytes = arena_base + plan.arena_bytes, .fast_bytes = plan.fast_bytes};
  for (const packing::Segment& segment : plan.graph->segments)
    executable.stages.push_back({.cpu_node = segment.cpu_node, .inputs = segment.inputs, .outputs = segment.outputs});
  for (const packing::Declared& declared : plan.graph->declared) {
    const schedule::Address at = schedule::Resolved(plan.buffer(declared.storage).at, arena_base);
    (declared.segment ? executable.stages[*declared.segment].placements : executable.placements)
        .push_back({declared.value, at.region, at.offset});
  }
  if (plan.graph->banded) LayOutBands(plan, executable);
  if (plan.resident) {
    const schedule::Address at = schedule::Resolved(plan.resident->to, arena_base);
    executable.resident = {at.region, at.offset};
    for (const schedule::BlobId blob : plan.resident->blobs)
      executable.resident->size_bytes += std::ssize(plan.blob(blob).bytes);
  }
  return executable;
}

Status Lower(const schedule::Plan& plan, const target::Npu& npu, const Options& options, const Context& context,
             model::Executable& executable, ConstantPool& constants) {
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const std::optional<schedule::Ring>& ring = plan.buffers[index].ring;
    const Hwc& whole = plan.graph->storages[index].shape;
    if (ring &&
        (ring->shape.w != whole.w || (ring->shape.c != whole.c && plan.buffers[index].layout != Layout::kBricks)))
      return Internal("only rings of whole rows, or of some of their bricks, can be lowered");
  }
  size_t size_bytes = constants.bytes.size();
  for (const schedule::Blob& blob : plan.blobs) size_bytes += blob->bytes.size();
  constants.bytes.reserve(size_bytes);
  StepLowerer lowerer(plan, npu, constants, executable.arena_base);
  const auto write = [&](std::span<const schedule::Step> steps, model::Stage& stage) {
    const std::unique_ptr<CommandWriter> writer = CommandWriter::Create(npu, options);
    return WriteStream(plan, steps, lowerer, *writer, context, stage);
  };
  if (plan.resident) {
    const schedule::Step load[] = {*plan.resident};
    MARKEB_RETURN_IF_ERROR(write(load, executable.loader));
  }
  const std::vector<std::span<const schedule::Step>> steps = StepsOfStages(plan);
  if (steps.size() != executable.stages.size())
    return Internal("the plan has %d jobs, and its layout %d", steps.size(), executable.stages.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    model::Stage& stage = executable.stages[index];
    if (!stage.cpu_node.valid()) MARKEB_RETURN_IF_ERROR(write(steps[index], stage));
  }
  return OkStatus();
}

Status CheckLowerable(const schedule::Plan& plan, const target::Npu& npu) {
  ConstantPool constants;
  StepLowerer lowerer(plan, npu, constants);
  const std::unique_ptr<CommandWriter> writer = CommandWriter::Create(npu, {.max_block_dependency = 0});
  for (const schedule::Step& step : plan.steps[0]) {
    for (const NpuOperation& operation : lowerer.Lower(step)) MARKEB_RETURN_IF_ERROR(writer->Add(operation));
  }
  if (writer->size_bytes() <= kMaxStreamBytes) return OkStatus();
  return Unsupported("its commands would pass the NPU's limit of 16 MiB; make its tensors smaller");
}

}  // namespace markeb::lowering
