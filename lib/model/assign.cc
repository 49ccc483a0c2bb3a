#include "model/assign.h"

#include <algorithm>
#include <map>
#include <optional>

#include "ir/builder.h"
#include "ir/verifier.h"

namespace markeb::model {
namespace {

bool HasUnknownMemory(const Tensor& tensor) {
  return !tensor.is_constant && (tensor.is_dynamic || BitsOf(tensor.type) == 0 || tensor.type == TensorType::kResource);
}

// The type under which the compiler plans a tensor's memory, if it does.
std::optional<ir::Type> PlannedType(const Tensor& tensor) {
  if (tensor.is_constant || tensor.is_variable || HasUnknownMemory(tensor)) return std::nullopt;
  if (const std::optional<DataType> element = IntegerTypeOf(tensor.type)) return ir::Type{*element, tensor.shape};
  for (DataType element : {DataType::kInt8, DataType::kInt16, DataType::kInt32, DataType::kInt64}) {
    if (8 * SizeOf(element) == BitsOf(tensor.type)) return ir::Type{element, tensor.shape};
  }
  return ir::Type{DataType::kInt8, {tensor.ByteSize()}};
}

// Joins the operators' own graphs and the CPU's operators into one graph.
class Assembler {
 public:
  explicit Assembler(const Subgraph& subgraph) : subgraph_(subgraph), values_(subgraph.tensors.size()) {
    for (int tensor : subgraph.inputs) {
      const std::optional<ir::Type> type = PlannedType(subgraph.tensors[tensor]);
      if (type && !values_[tensor].valid()) Define(tensor, builder_.AddInput(*type));
    }
  }

  Status AddPart(ir::Graph part) {
    std::vector<ir::ValueId> renamed(part.values.size());
    for (ir::ValueId input : part.inputs) {
      renamed[input.index] = values_[part.value(input).source_tensor];
      if (!renamed[input.index].valid()) return InvalidModel("nothing writes tensor '%s'", part.value(input).name);
    }
    for (size_t i = 0; i < part.values.size(); ++i) {
      const ir::Value& value = part.values[i];
      const auto* input = std::get_if<ir::Input>(&part.node(value.producer).op);
      if (input != nullptr && input->variable) renamed[i] = values_[value.source_tensor];
    }
    for (ir::Node& node : part.nodes) {
      if (!node.results.empty() && renamed[node.results[0].index].valid()) continue;
      for (ir::ValueId& operand : node.operands) operand = renamed[operand.index];
      builder_.set_source_op(node.source_op);
      if (node.results.empty()) {
        builder_.AddNode(std::move(node.op), std::move(node.operands), {});
        continue;
      }
      ir::Value& value = part.values[node.results[0].index];
      const ir::ValueId result = builder_.Add(std::move(node.op), std::move(node.operands), std::move(value.type));
      renamed[node.results[0].index] = result;
      builder_.SetName(result, std::move(value.name));
      if (value.source_tensor >= 0) Define(value.source_tensor, result);
    }
    return OkStatus();
  }

  void AddOpaque(int index) {
    const Operator& op = subgraph_.operators[index];
    std::vector<int> planned;
    std::vector<ir::Type> types;
    for (int tensor : op.outputs) {
      std::optional<ir::Type> type = PlannedType(subgraph_.tensors[tensor]);
      if (!type) continue;
      planned.push_back(tensor);
      types.push_back(*std::move(type));
    }
    builder_.set_source_op(index);
    const std::vector<ir::ValueId> operands = ValuesOf(op.inputs);
    const bool only_renames = op.only_renames && values_[op.inputs[0]].valid() && operands.size() == 1 &&
                              types.size() == 1 && types[0].element == builder_.element(operands[0]) &&
                              types[0].Elements() == builder_.type(operands[0]).Elements();
    const std::vector<ir::ValueId> results =
        builder_.AddNode(ir::Opaque{op.is_pointwise, {}, only_renames}, operands, std::move(types));
    for (size_t i = 0; i < results.size(); ++i) Define(planned[i], results[i]);
  }

  ir::Graph Finish() {
    for (ir::ValueId output : ValuesOf(subgraph_.outputs)) builder_.AddOutput(output);
    return builder_.Finish();
  }

 private:
  void Define(int tensor, ir::ValueId value) {
    values_[tensor] = builder_.Bind(value, tensor, subgraph_.tensors[tensor].name);
  }

  std::vector<ir::ValueId> ValuesOf(const std::vector<int>& tensors) const {
    std::vector<ir::ValueId> values;
    for (int tensor : tensors) {
      if (values_[tensor].valid()) values.push_back(values_[tensor]);
    }
    return values;
  }

  const Subgraph& subgraph_;
  std::vector<ir::ValueId> values_;  // By tensor.
  ir::Builder builder_;
};

StatusOr<ir::Graph> TryPart(const Part& part, const Trial& trial) {
  MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, part.import());
  // Whatever is wrong here came from the operator's own numbers, and the CPU may still make sense of them.
  if (const Status valid = ir::Verify(graph); !valid.ok())
    return Unsupported("its parameters have no form on the NPU (%s); convert the model again", MessageOf(valid));
  MARKEB_RETURN_IF_ERROR(trial(part.operators, graph));
  return graph;
}

}  // namespace

bool ImportedSubgraph::HasNpuWork() const {
  return std::ranges::any_of(graph.nodes, [](const ir::Node& node) {
    return !std::holds_alternative<ir::Input>(node.op) && !std::holds_alternative<ir::Constant>(node.op) &&
           !std::holds_alternative<ir::Opaque>(node.op);
  });
}

bool ImportedSubgraph::MustKeepOrder(int op) const {
  const auto is_hidden = [&](int tensor) { return HasUnknownMemory(source.tensors[tensor]); };
  const Operator& own = source.operators[op];
  return own.has_side_effects || std::ranges::any_of(own.inputs, is_hidden) ||
         std::ranges::any_of(own.outputs, is_hidden);
}

StatusOr<ImportedSubgraph> AssignOperators(Subgraph source, std::span<const Part> groups,
                                           const std::function<StatusOr<ir::Graph>(int op)>& import_one,
                                           const Trial& trial, const Context& context) {
  const int count = static_cast<int>(source.operators.size());
  const auto unless_refusal = [&](const Status& status, int op) {
    return IsRefusal(status) ? OkStatus() : WithContext(status, "%s", Describe(source, source.operators[op]));
  };

  // A group takes the place of its last operator.
  std::map<int, ir::Graph> accepted;
  std::vector<bool> is_grouped(count);
  for (const Part& group : groups) {
    MARKEB_RETURN_IF_ERROR(context.Progress("importing", 0));
    StatusOr<ir::Graph> graph = TryPart(group, trial);
    MARKEB_RETURN_IF_ERROR(unless_refusal(graph.status(), group.operators.back()));
    if (!graph.ok()) continue;
    for (const int member : group.operators) is_grouped[member] = true;
    accepted.emplace(group.operators.back(), *std::move(graph));
  }

  Assembler assembler(source);
  std::vector<std::string> cpu_reasons(count);
  for (int op = 0; op < count; ++op) {
    MARKEB_RETURN_IF_ERROR(context.Progress("importing", static_cast<double>(op) / count));
    const auto group = accepted.find(op);
    if (is_grouped[op] && group == accepted.end()) continue;
    StatusOr<ir::Graph> graph =
        is_grouped[op] ? std::move(group->second) : TryPart({{op}, [&] { return import_one(op); }}, trial);
    const Status added = graph.ok() ? assembler.AddPart(*std::move(graph)) : graph.status();
    if (added.ok()) continue;
    MARKEB_RETURN_IF_ERROR(unless_refusal(added, op));
    cpu_reasons[op] = MessageOf(added);
    assembler.AddOpaque(op);
  }
  ir::Graph graph = assembler.Finish();
  return ImportedSubgraph{std::move(source), std::move(graph), std::move(cpu_reasons)};
}

}  // namespace markeb::model
