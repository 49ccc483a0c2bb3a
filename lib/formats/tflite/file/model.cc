#include "formats/tflite/file/model.h"

#include <algorithm>

#include "formats/tflite/file/operator_table.h"
#include "support/format.h"
#include "support/math.h"

namespace markeb::tflite {

int64_t Tensor::ElementCount() const { return Product(shape); }

int64_t Tensor::ByteSize() const { return CeilDiv(ElementCount() * BitsOf(type), 8); }

std::optional<std::vector<int64_t>> Tensor::Integers() const {
  const std::optional<DataType> element = IntegerTypeOf(type);
  if (!is_constant || is_sparse || !element) return std::nullopt;
  std::vector<int64_t> values(data.size() / SizeOf(*element));
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadElement(*element, &data[i * SizeOf(*element)]);
  return values;
}

std::string Describe(const Subgraph& subgraph, const Operator& op) {
  const bool named = !op.outputs.empty() && !subgraph.tensors[op.outputs[0]].name.empty();
  if (!named) return safe::StrFormat("operator %d (%s)", op.source_index, op.Name());
  return safe::StrFormat("operator %d (%s '%s')", op.source_index, op.Name(), subgraph.tensors[op.outputs[0]].name);
}

std::vector<int> CalleesOf(const Operator& op) {
  if (op.code == Builtin::kIf || op.code == Builtin::kWhile)
    return {op.options.first_subgraph, op.options.second_subgraph};
  if (op.code == Builtin::kCallOnce) return {op.options.first_subgraph};
  return {};
}

bool HasSideEffects(const Subgraph& subgraph, const Operator& op) {
  if (op.code > kLastKnownBuiltin || RowOf(op.code).has_side_effects) return true;
  const auto is_variable = [&](int tensor) { return tensor != kNoTensor && subgraph.tensors[tensor].is_variable; };
  return std::any_of(op.inputs.begin(), op.inputs.end(), is_variable) ||
         std::any_of(op.outputs.begin(), op.outputs.end(), is_variable);
}

bool IsEntry(const Model& model, int subgraph) {
  if (subgraph == 0) return true;
  const auto calls = [&](const Subgraph& caller) {
    return std::ranges::any_of(caller.operators,
                               [&](const Operator& op) { return std::ranges::count(CalleesOf(op), subgraph) > 0; });
  };
  return std::ranges::count(model.signatures, subgraph, &Signature::subgraph) > 0 &&
         std::ranges::none_of(model.subgraphs, calls);
}

}  // namespace markeb::tflite
