#include "schedule/plan_text.h"

#include "ir/text.h"
#include "support/format.h"

namespace markeb::schedule {
namespace {

std::string ShapeText(const Hwc& shape) { return safe::StrFormat("%dx%dx%d", shape.h, shape.w, shape.c); }

std::string FunctionText(Function function) {
  if (HasWeights(function)) return ir::NameOf(ir::Conv{.depthwise = function == Function::kDepthwise});
  if (function == Function::kMatMul) return ir::NameOf(ir::MatMul{});
  if (IsResize(function)) return ir::NameOf(ir::Resize{function});
  return IsPool(function) ? ir::NameOf(ir::Pool{function}) : ir::NameOf(ir::Elementwise{function});
}

std::string ViewText(const packing::View& view) {
  return safe::StrFormat(" s%d+%d:%s[%s]", view.storage.index, view.offset, NameOf(view.type), ShapeText(view.shape));
}

std::string KernelText(const packing::Kernel& kernel) {
  constexpr const char* kEngines[] = {"", "dma", "gather", "scatter", "cpu"};
  std::string text = kEngines[static_cast<int>(kernel.engine)];
  if (kernel.engine == packing::Engine::kNpu) text = FunctionText(kernel.function);
  for (const packing::Link& link : kernel.links) safe::StrAppendFormat(&text, "+%s", FunctionText(link.function));
  if (const Window& window = kernel.window; window != Window{}) {
    safe::StrAppendFormat(&text, " %dx%d/%dx%d", window.y.taps, window.x.taps, window.y.stride, window.x.stride);
  }
  for (const packing::Operand& input : kernel.inputs)
    text += input.scalar ? safe::StrFormat(" %d", *input.scalar) : ViewText(input.view);
  text += kernel.reversed_operands ? " reversed ->" : " ->";
  for (const packing::View& output : kernel.outputs) text += ViewText(output);
  return text;
}

std::string StepText(const Load& load) {
  std::string text = "load";
  for (const BlobId blob : load.blobs) safe::StrAppendFormat(&text, " w%d", blob.index);
  return safe::StrFormat("%s at %d", text, load.to.offset);
}

std::string StepText(const TableLoad& load) {
  return safe::StrFormat("load the table of k%d at %d", load.kernel.index, load.offset);
}

std::string StepText(const NextBand& next) {
  return safe::StrFormat("end band %d, keeping rows %d-%d", next.band, next.kept_rows.begin, next.kept_rows.end);
}

std::string StepText(const Compute& step) {
  const auto& [begin, size] = step.box;
  std::string text = safe::StrFormat("k%d rows %d-%d channels %d-%d block %s", step.kernel.index, begin.h,
                                     begin.h + size.h, begin.c, begin.c + size.c, ShapeText(step.blocking.block));
  for (const BlobUse& use : {step.weights, step.scales}) {
    if (use.blob.valid()) safe::StrAppendFormat(&text, " w%d", use.blob.index);
    if (use.loaded) safe::StrAppendFormat(&text, " at %d", use.loaded->offset);
  }
  return text;
}

}  // namespace

std::string ToText(const ir::Graph& graph, const Plan& plan) {
  std::string text;
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    const packing::Storage& storage = plan.graph->storages[index];
    if (buffer.live.empty()) continue;
    safe::StrAppendFormat(&text, "s%d: %s %s, region %d, %d bytes at %d, live %d-%d", index, ShapeText(storage.shape),
                          buffer.layout == Layout::kBricks ? "bricks" : "nhwc", buffer.at.region, buffer.size_bytes,
                          buffer.at.offset, buffer.live.begin, buffer.live.end);
    if (buffer.ring) safe::StrAppendFormat(&text, ", ring of %s", ShapeText(buffer.ring->shape));
    for (const auto& [bytes, live] : buffer.pieces)
      safe::StrAppendFormat(&text, ", %d-%d live %d-%d", bytes.begin, bytes.end, live.begin, live.end);
    safe::StrAppendFormat(&text, "  # %s\n", graph.value(storage.value).name);
  }
  for (size_t index = 0; index < plan.blobs.size(); ++index)
    safe::StrAppendFormat(&text, "w%d: %d bytes\n", index, plan.blobs[index]->bytes.size());
  for (size_t index = 0; index < plan.graph->kernels.size(); ++index) {
    const packing::Kernel& kernel = plan.graph->kernels[index];
    safe::StrAppendFormat(&text, "k%d: %s  # operator %d\n", index, KernelText(kernel), kernel.source_op);
  }
  if (plan.resident) text += "once:\n  " + StepText(*plan.resident) + "\n";
  for (size_t segment = 0; segment < plan.steps.size(); ++segment) {
    if (!plan.steps[segment].empty()) safe::StrAppendFormat(&text, "segment %d:\n", segment);
    for (const Step& step : plan.steps[segment])
      text += "  " + std::visit([](const auto& each) { return StepText(each); }, step) + "\n";
  }
  return text;
}

}  // namespace markeb::schedule
