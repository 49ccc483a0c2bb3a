#include "model/pixels.h"

#include <algorithm>

namespace markeb::model {
namespace {

constexpr int32_t kSignOffset = 128;

// The old value keeps its tensor, which a CPU operator may read, and becomes the new input less the offset.
void MakeFromUnsigned(ir::ValueId& input, int tensor, const std::string& name, ir::Graph& graph) {
  const auto reader = std::ranges::find_if(
      graph.nodes, [&](const ir::Node& node) { return std::ranges::count(node.operands, input) > 0; });
  const int source_op = reader == graph.nodes.end() ? -1 : reader->source_op;
  const ir::ValueId pixels{static_cast<int32_t>(graph.values.size())};
  const ir::NodeId place = graph.value(input).producer;
  graph.nodes[place.index] = {ir::Convert{.input_zero_point = kSignOffset}, {pixels}, {input}, source_op};
  graph.nodes.insert(graph.nodes.begin() + place.index, {ir::Input{}, {}, {pixels}});
  for (ir::Value& value : graph.values) value.producer.index += value.producer.index >= place.index ? 1 : 0;
  graph.values.push_back({{DataType::kUint8, graph.type(input).shape}, place, tensor, name});
  input = pixels;
}

Status RefuseInputs(const Subgraph& source) {
  if (source.inputs.empty()) return Unsupported("input-type: the model has no input; leave the option out");
  const Tensor& first = source.tensors[source.inputs.front()];
  return Unsupported("input-type: only int8 inputs can become uint8, and '%s' is %s; %s", first.name,
                     NameOf(first.type),
                     first.type == TensorType::kFloat32 ? "integer-io gives it the type that the model quantises it to"
                                                        : "leave the option out");
}

}  // namespace

StatusOr<bool> TakeUnsignedInputs(ImportedSubgraph& imported) {
  Subgraph& source = imported.source;
  const size_t first_new = source.tensors.size();
  for (ir::ValueId& input : imported.graph.inputs) {
    const int old = imported.graph.value(input).source_tensor;
    if (source.tensors[old].type != TensorType::kInt8) continue;
    Tensor pixels = source.tensors[old];
    pixels.type = TensorType::kUint8;
    for (int64_t& zero_point : pixels.quantization.zero_points)
      zero_point = std::min(zero_point, INT64_MAX - kSignOffset) + kSignOffset;
    const int index = static_cast<int>(source.tensors.size());
    MakeFromUnsigned(input, index, pixels.name, imported.graph);
    std::ranges::replace(source.inputs, old, index);
    source.tensors.push_back(std::move(pixels));
  }
  const auto is_unsigned = [&](int input) { return source.tensors[input].type == TensorType::kUint8; };
  if (std::ranges::none_of(source.inputs, is_unsigned)) return RefuseInputs(source);
  return source.tensors.size() > first_new;
}

}  // namespace markeb::model
