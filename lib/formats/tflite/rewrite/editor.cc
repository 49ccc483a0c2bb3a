#include "formats/tflite/rewrite/editor.h"

#include <algorithm>
#include <set>
#include <utility>

#include "formats/tflite/file/parser.h"

namespace markeb::tflite {

Operator Traced(const Model& model, int subgraph, Operator op) {
  if (op.original) return op;
  const std::string name = op.outputs.empty() ? "" : model.subgraphs[subgraph].tensors[op.outputs[0]].name;
  op.original = std::make_shared<const model::Original>(model::Original{subgraph, op.Name(), name});
  return op;
}

Operator StandIn(const Operator& traced, Builtin code, std::vector<int> inputs, int output) {
  return {.code = code,
          .source_index = traced.source_index,
          .inputs = std::move(inputs),
          .outputs = {output},
          .original = traced.original};
}

Editor::Editor(Model& model, int subgraph)
    : model_(model), index_(subgraph), old_(std::exchange(model.subgraphs[subgraph].operators, {})) {}

const Operator* Editor::WriterOf(int tensor) const {
  const bool is_written = tensor >= 0 && tensor < std::ssize(writers_) && writers_[tensor] >= 0;
  return is_written ? &model_.subgraphs[index_].operators[writers_[tensor]] : nullptr;
}

bool Editor::IsOutput(int tensor) const { return std::ranges::count(model_.subgraphs[index_].outputs, tensor) > 0; }

int Editor::AddTensor(Tensor like, const std::string& suffix) {
  constexpr size_t kMostNameBytes = 256;
  like.name = like.name.substr(0, kMostNameBytes) + suffix;
  like.arena_offset = kUnplanned;
  graph().tensors.push_back(std::move(like));
  return static_cast<int>(graph().tensors.size()) - 1;
}

int Editor::AddConstant(Tensor like, Bytes data) {
  like.data = model_.Keep(std::move(data));
  like.is_constant = true;
  like.record = nullptr;
  return AddTensor(std::move(like), "");
}

int Editor::AddIntegers(const Shape& values) {
  Bytes data;
  for (const int64_t value : values) markeb::Append(data, static_cast<int32_t>(value));
  return AddConstant({"integers", TensorType::kInt32, {std::ssize(values)}}, std::move(data));
}

void Editor::Append(Operator op) {
  writers_.resize(graph().tensors.size(), -1);
  for (const int output : op.outputs) writers_[output] = static_cast<int>(graph().operators.size());
  graph().operators.push_back(std::move(op));
}

Operator Editor::Resolved(Operator op) const {
  for (int& input : op.inputs) {
    if (const auto alias = aliases_.find(input); alias != aliases_.end()) input = alias->second;
  }
  return op;
}

int Editor::Forward(int from, int to, const Operator& traced) {
  Tensor& target = tensor(to);
  const Tensor& source = tensor(from);
  if (std::exchange(target.is_dynamic, false)) target.shape = source.shape;
  const bool are_alike = source.shape == target.shape && source.quantization == target.quantization;
  Append(StandIn(traced, Builtin::kReshape, {from, AddIntegers(Shape(target.shape))}, to));
  return are_alike ? aliases_[to] = from : to;
}

void Editor::RollBack(Mark mark) {
  graph().tensors.resize(mark.tensors);
  graph().operators.resize(mark.operators);
  writers_.resize(std::min(writers_.size(), mark.tensors));
  aliases_.erase(aliases_.lower_bound(static_cast<int>(mark.tensors)), aliases_.end());
}

void Editor::Finish() {
  DropDeadOperators(graph());
  // Reports need only one of the copies of an operator.
  std::set<std::pair<int, int>> listed;
  std::erase_if(graph().folded, [&](const Operator& op) {
    return op.original && !listed.emplace(op.original->subgraph, op.source_index).second;
  });
}

}  // namespace markeb::tflite
