// Common subexpressions, among the operators that expansions repeat.
#include <map>
#include <numeric>
#include <tuple>

#include "passes/optimize/rules.h"

namespace markeb::passes {
namespace {

constexpr size_t kMaxSharedConstantBytes = 64;

// All that decides a node's result.
struct Key {
  size_t kind;
  std::vector<ValueId> operands;
  DataType element;
  Dims shape;
  Dims numbers;
  std::vector<InputStage> input_stages;
  OutputStage stage;

  // Not defaulted: Emscripten's containers have no three-way comparison.
  auto Fields() const {
    const auto& [scale, rounding, zero_point, min, max, wrap, lookup, table] = stage;
    return std::tie(kind, operands, element, shape, numbers, input_stages, scale, rounding, zero_point, min, max, wrap,
                    lookup, table);
  }
  bool operator<(const Key& other) const { return Fields() < other.Fields(); }
};

std::optional<Key> KeyOf(const ir::Graph& graph, const ir::Node& node) {
  if (node.results.size() != 1) return std::nullopt;
  const ir::Type& type = graph.type(node.results[0]);
  Key key{node.op.index(), node.operands, type.element, type.shape};
  if (const auto* convert = std::get_if<ir::Convert>(&node.op)) {
    // A border is written in place, so sharing it would add a copy.
    if (convert->stage.min == convert->stage.max) return std::nullopt;
    key.numbers = {convert->input_zero_point};
    key.stage = convert->stage;
  } else if (const auto* elementwise = std::get_if<ir::Elementwise>(&node.op)) {
    key.numbers = {static_cast<int64_t>(elementwise->function)};
    key.input_stages = {elementwise->lhs, elementwise->rhs};
    key.stage = elementwise->stage;
  } else if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
    key.numbers = {static_cast<int64_t>(reduce->function), reduce->input_zero_point};
    key.stage = reduce->stage;
  } else if (const auto* slice = std::get_if<ir::Slice>(&node.op)) {
    key.numbers = slice->begin;
    key.numbers.insert(key.numbers.end(), slice->step.begin(), slice->step.end());
  } else if (const auto* transpose = std::get_if<ir::Transpose>(&node.op)) {
    key.numbers = transpose->permutation;
  } else if (const auto* pad = std::get_if<ir::Pad>(&node.op)) {
    key.numbers = pad->before;
    key.numbers.push_back(pad->fill);
  } else if (const auto* concat = std::get_if<ir::Concat>(&node.op)) {
    for (const ir::Slice& place : concat->places) {
      for (const Dims* numbers : {&place.begin, &place.step})
        key.numbers.insert(key.numbers.end(), numbers->begin(), numbers->end());
    }
  } else if (const auto* constant = std::get_if<ir::Constant>(&node.op)) {
    if (constant->data->size() > kMaxSharedConstantBytes) return std::nullopt;
    key.numbers.assign(constant->data->begin(), constant->data->end());
  } else if (!std::holds_alternative<ir::Reshape>(node.op)) {
    return std::nullopt;
  }
  return key;
}

}  // namespace

bool ShareRepeats(ir::Graph& graph) {
  std::map<Key, ValueId> first_seen;
  std::vector<ValueId> twin(graph.values.size());
  bool shared = false;
  for (ir::Node& node : graph.nodes) {
    // An opaque node needs its own source tensors.
    if (std::holds_alternative<ir::Opaque>(node.op)) continue;
    for (ValueId& x : node.operands) {
      if (!twin[x.index].valid()) continue;
      x = twin[x.index];
      shared = true;
    }
    if (std::optional<Key> key = KeyOf(graph, node)) {
      const auto [entry, is_new] = first_seen.emplace(*std::move(key), node.results[0]);
      if (!is_new) twin[node.results[0].index] = entry->second;
    }
  }
  return shared;
}

}  // namespace markeb::passes
