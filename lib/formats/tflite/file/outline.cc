#include "formats/tflite/file/outline.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "support/text.h"
#include "target/target.h"

namespace markeb::tflite {
namespace {

model::Operator OutlineOperator(const Subgraph& subgraph, const Operator& op) {
  model::Operator outline = {.index = op.source_index,
                             .kind = op.Name(),
                             .inputs = op.inputs,
                             .outputs = op.outputs,
                             .window = {op.options.filter_h, op.options.filter_w, 1},
                             .has_side_effects = HasSideEffects(subgraph, op),
                             .is_stream = IsNpuOperator(op)};
  std::erase(outline.inputs, kNoTensor);
  std::erase(outline.outputs, kNoTensor);
  const bool has_filter =
      op.code == Builtin::kConv2d || op.code == Builtin::kDepthwiseConv2d || op.code == Builtin::kTransposeConv;
  if (has_filter && op.input(1) != kNoTensor && subgraph.tensors[op.input(1)].rank() == 4) {
    const Shape& filter = subgraph.tensors[op.input(1)].shape;
    outline.window = {filter[1], filter[2], 1};
  }
  return outline;
}

}  // namespace

model::Tensor OutlineOf(const Tensor& tensor) {
  const bool is_planned = tensor.arena_offset != kUnplanned;
  return {.name = tensor.name,
          .type = tensor.type,
          .shape = tensor.shape,
          .quantization = tensor.quantization,
          .is_constant = tensor.is_constant,
          .is_variable = tensor.is_variable,
          .is_dynamic = tensor.is_dynamic,
          .region = is_planned ? target::kArenaRegion : model::kNoRegion,
          .offset = is_planned ? tensor.arena_offset : 0};
}

model::Subgraph OutlineOf(const Subgraph& subgraph) {
  model::Subgraph outline = {.inputs = subgraph.inputs, .outputs = subgraph.outputs};
  for (const Tensor& tensor : subgraph.tensors) outline.tensors.push_back(OutlineOf(tensor));
  for (const Operator& op : subgraph.operators) outline.operators.push_back(OutlineOperator(subgraph, op));
  for (const Operator& op : subgraph.folded) outline.folded.push_back(OutlineOperator(subgraph, op));
  return outline;
}

model::Tensor Shown(const Tensor& tensor) {
  model::Tensor shown = OutlineOf(tensor);
  shown.name = Printable(shown.name);
  return shown;
}

model::Interface ShownInterface(const Subgraph& subgraph) {
  model::Interface result;
  for (const int input : subgraph.inputs) result.inputs.push_back(Shown(subgraph.tensors[input]));
  for (const int output : subgraph.outputs) result.outputs.push_back(Shown(subgraph.tensors[output]));
  return result;
}

}  // namespace markeb::tflite
