#include "model/outline.h"

#include "support/format.h"
#include "support/text.h"

namespace markeb::model {

std::string Describe(const Subgraph& subgraph, const Operator& op) {
  const bool named = !op.outputs.empty() && !subgraph.tensors[op.outputs[0]].name.empty();
  if (!named) return safe::StrFormat("operator %d (%s)", op.index, op.kind);
  return safe::StrFormat("operator %d (%s '%s')", op.index, op.kind, subgraph.tensors[op.outputs[0]].name);
}

Interface InterfaceOf(const Subgraph& subgraph) {
  const auto shown = [&](const std::vector<int>& indices) {
    std::vector<Tensor> tensors;
    for (const int index : indices) {
      Tensor& tensor = tensors.emplace_back(subgraph.tensors[index]);
      tensor.name = Printable(tensor.name);
    }
    return tensors;
  };
  return {shown(subgraph.inputs), shown(subgraph.outputs)};
}

}  // namespace markeb::model
