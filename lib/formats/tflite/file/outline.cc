#include "formats/tflite/file/outline.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/operator_table.h"
#include "support/text.h"
#include "target/target.h"

namespace markeb::tflite {
namespace {

bool IsPointwise(const Subgraph& subgraph, const Operator& op) {
  using enum Builtin;
  constexpr BuiltinSet kKinds = {
      kQuantize, kDequantize, kAdd,  kSub,      kMul,  kDiv,   kMaximum,   kMinimum,   kSquaredDifference,
      kPow,      kPrelu,      kAbs,  kNeg,      kSqrt, kRsqrt, kSquare,    kExp,       kLog,
      kSin,      kCos,        kTanh, kLogistic, kRelu, kRelu6, kLeakyRelu, kHardSwish, kElu,
      kGelu,     kFloor,      kCeil, kRound};
  if (!kKinds.Has(op.code) || op.outputs.size() != 1 || op.outputs[0] == kNoTensor) return false;
  const Tensor& result = subgraph.tensors[op.outputs[0]];
  const auto suits = [&](int index) {
    if (index == kNoTensor) return false;
    const Tensor& tensor = subgraph.tensors[index];
    if (tensor.is_constant) return tensor.shape.empty() || tensor.ElementCount() == tensor.shape.back();
    using enum TensorType;
    const bool is_known =
        tensor.type == kFloat32 || tensor.type == kInt8 || tensor.type == kUint8 || tensor.type == kInt16;
    return is_known && !tensor.is_variable && !tensor.is_dynamic && tensor.quantization.scales.size() <= 1 &&
           tensor.ElementCount() == result.ElementCount();
  };
  return suits(op.outputs[0]) && std::ranges::all_of(op.inputs, suits);
}

model::Operator OutlineOperator(const Subgraph& subgraph, const Operator& op) {
  model::Operator outline = {.index = op.source_index,
                             .kind = op.Name(),
                             .inputs = op.inputs,
                             .outputs = op.outputs,
                             .window = {op.options.filter_h, op.options.filter_w, 1},
                             .has_side_effects = HasSideEffects(subgraph, op),
                             .is_pointwise = IsPointwise(subgraph, op),
                             .is_stream = IsNpuOperator(op),
                             .only_renames = OnlyRenames(op),
                             .original = op.original};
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
