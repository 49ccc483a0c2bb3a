#include "formats/tosa/file/outline.h"

namespace markeb::tosa {

model::Subgraph OutlineOf(const Model& model) {
  model::Subgraph outline = {.inputs = model.inputs, .outputs = model.outputs};
  for (const Tensor& tensor : model.tensors) {
    const TensorType type = tensor.type == Type::kBool ? TensorType::kBool : TensorTypeOf(StorageOf(tensor.type));
    outline.tensors.push_back(
        {.name = tensor.name, .type = type, .shape = tensor.shape, .is_constant = tensor.data != nullptr});
  }
  for (const Variable& variable : model.variables) {
    outline.tensors[variable.first].is_variable = true;
    outline.tensors[variable.first].initial = variable.initial;
  }
  for (const Operator& op : model.operators)
    outline.operators.push_back({op.source_index, NameOf(op.code), op.inputs, {op.output}});
  return outline;
}

}  // namespace markeb::tosa
