#include "model/layer.h"

#include <algorithm>

#include "support/text.h"

namespace markeb::model {

int64_t WorkOfFilter(const Layer& layer) {
  constexpr int64_t kProductsPerWork = 40;
  return layer.weights + layer.weights * (layer.elements / layer.depth) / kProductsPerWork;
}

void MakeEmbedding(ByteSpan table, int64_t row_bytes, Layer& layer) {
  if (layer.is_independent || row_bytes < 1 || std::ssize(table) % row_bytes != 0) return;
  layer.role = LayerRole::kPointwise;
  layer.embedding = table;
  layer.row_bytes = row_bytes;
}

void AppendLayers(const Subgraph& subgraph, int number, const std::function<void(int step, Layer&)>& complete,
                  std::vector<Layer>& layers) {
  std::vector<int> writers(subgraph.tensors.size(), -1);
  const auto is_settled = [&](int input) {
    // A variable that only this operator uses follows from its other inputs.
    const Tensor& tensor = subgraph.tensors[input];
    return writers[input] >= 0 ? layers[writers[input]].is_independent : tensor.is_constant || tensor.is_variable;
  };
  for (int step = 0; step < std::ssize(subgraph.operators); ++step) {
    const Operator& op = subgraph.operators[step];
    Layer layer = {.subgraph = number,
                   .index = op.index,
                   .kind = Printable(op.kind),
                   .is_output = op.outputs.empty(),
                   .is_independent = std::ranges::all_of(op.inputs, is_settled)};
    for (const int input : op.inputs) {
      if (writers[input] >= 0) layer.producers.push_back(writers[input]);
    }
    for (const int output : op.outputs) writers[output] = static_cast<int>(layers.size());
    if (!op.outputs.empty()) {
      const Tensor& result = subgraph.tensors[op.outputs[0]];
      layer.name = Printable(result.name);
      layer.elements = std::max<int64_t>(result.ElementCount(), 1);
      layer.depth = result.shape.empty() || result.is_dynamic ? 1 : std::max<int64_t>(result.shape.back(), 1);
      layer.element_bytes = result.type == TensorType::kResource ? 0 : BitsOf(result.type) / 8;
    }
    complete(step, layer);
    layers.push_back(std::move(layer));
  }
  for (const int output : subgraph.outputs) {
    if (writers[output] >= 0) layers[writers[output]].is_output = true;
  }
}

}  // namespace markeb::model
