#include "ir_tools/interpreter.h"

#include "ir_tools/random.h"

namespace markeb::ir {
namespace {

Status Feed(const Graph& graph, const std::vector<ValueId>& ids, const Tensors& data, const char* kind,
            Tensors& values) {
  if (data.size() != ids.size())
    return InvalidArgument("%d %ss given; the graph has %d", data.size(), kind, ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const int64_t size_bytes = graph.type(ids[i]).SizeBytes();
    if (data[i].size() != size_bytes) {
      return InvalidArgument("%s %d has %d bytes; it must have %d", kind, i, data[i].size(), size_bytes);
    }
    values[ids[i].index] = data[i];
  }
  return OkStatus();
}

}  // namespace

StatusOr<Tensors> Interpret(const Graph& graph, const Tensors& inputs, Tensors* variables) {
  Tensors values(graph.values.size());
  std::vector<ValueId> variable_ids;
  for (const Node& node : graph.nodes) {
    const auto* input = std::get_if<Input>(&node.op);
    if (input == nullptr) continue;
    values[node.results[0].index].resize(graph.type(node.results[0]).SizeBytes());
    if (input->variable) variable_ids.push_back(node.results[0]);
  }
  MARKEB_RETURN_IF_ERROR(Feed(graph, graph.inputs, inputs, "input", values));
  if (variables != nullptr && !variables->empty()) {
    MARKEB_RETURN_IF_ERROR(Feed(graph, variable_ids, *variables, "variable", values));
  }

  std::vector<ValueId> next_state(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (std::holds_alternative<Opaque>(node.op)) return Unsupported("the interpreter cannot run an opaque node");
    if (std::holds_alternative<Assign>(node.op)) {
      next_state[node.operands[0].index] = node.operands[1];
    } else if (!std::holds_alternative<Input>(node.op)) {
      std::vector<const Bytes*> operands;
      for (ValueId id : node.operands) operands.push_back(&values[id.index]);
      values[node.results[0].index] = Evaluate(graph, node, operands);
    }
  }

  if (variables != nullptr) {
    variables->clear();
    for (ValueId id : variable_ids) {
      variables->push_back(values[next_state[id.index].valid() ? next_state[id.index].index : id.index]);
    }
  }
  Tensors outputs;
  for (ValueId id : graph.outputs) outputs.push_back(values[id.index]);
  return outputs;
}

Tensors RandomInputs(const Graph& graph, uint64_t seed) {
  Random random(seed);
  Tensors inputs;
  for (ValueId id : graph.inputs) {
    for (uint8_t& byte : inputs.emplace_back(graph.type(id).SizeBytes())) byte = static_cast<uint8_t>(random.Next());
  }
  return inputs;
}

}  // namespace markeb::ir
