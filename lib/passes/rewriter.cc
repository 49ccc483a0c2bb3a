#include "passes/rewriter.h"

#include <algorithm>

#include "ir/text.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

constexpr size_t kMaxNodes = 1 << 21;

// Such a node stays although nothing reads it, and no rule sees it.
bool IsFixed(const ir::Op& op) {
  return std::holds_alternative<ir::Input>(op) || std::holds_alternative<ir::Assign>(op) ||
         std::holds_alternative<ir::Opaque>(op);
}

std::vector<int> CountLiveReaders(const ir::Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (ValueId id : graph.outputs) ++readers[id.index];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!IsFixed(node->op) && readers[node->results[0].index] == 0) continue;
    for (ValueId id : node->operands) ++readers[id.index];
  }
  return readers;
}

// The values that the run-time sees.
std::vector<bool> FindPinned(const ir::Graph& graph) {
  std::vector<bool> pinned(graph.values.size());
  for (ValueId id : graph.outputs) pinned[id.index] = true;
  for (const ir::Node& node : graph.nodes) {
    if (!IsFixed(node.op) || std::holds_alternative<ir::Assign>(node.op)) continue;
    for (ValueId id : node.operands) pinned[id.index] = true;
    for (ValueId id : node.results) pinned[id.index] = true;
  }
  return pinned;
}

ir::Graph WithoutDeadNodes(ir::Graph graph) {
  const std::vector<int> readers = CountLiveReaders(graph);
  std::vector<int> live;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const ir::Node& node = graph.nodes[i];
    if (IsFixed(node.op) || readers[node.results[0].index] > 0) live.push_back(static_cast<int>(i));
  }
  return live.size() == graph.nodes.size() ? std::move(graph) : Reordered(std::move(graph), live);
}

}  // namespace

ir::Graph Reordered(ir::Graph graph, std::span<const int> order) {
  ir::Graph result{.inputs = std::move(graph.inputs), .outputs = std::move(graph.outputs)};
  result.nodes.reserve(order.size());
  result.values.reserve(order.size());
  std::vector<ValueId> new_ids(graph.values.size());
  for (int index : order) {
    const ir::NodeId producer{static_cast<int32_t>(result.nodes.size())};
    ir::Node& node = result.nodes.emplace_back(std::move(graph.nodes[index]));
    for (ValueId& id : node.operands) id = new_ids[id.index];
    for (ValueId& id : node.results) {
      result.values.emplace_back(std::move(graph.values[id.index])).producer = producer;
      id = new_ids[id.index] = {static_cast<int32_t>(result.values.size() - 1)};
    }
  }
  for (ValueId& id : result.inputs) id = new_ids[id.index];
  for (ValueId& id : result.outputs) id = new_ids[id.index];
  return result;
}

StatusOr<bool> Rewriter::Run(ir::Graph& graph, std::span<const Rule> rules, const target::Target& target,
                             const Context& context, Thrift* thrift) {
  const auto first_rule = [&](Rewriter& rewriter, const Draft& draft) { return rewriter.Try(rules, draft); };
  return RunClosure(graph, first_rule, target, context, thrift);
}

StatusOr<bool> Rewriter::RunClosure(ir::Graph& graph, const Closure& rule, const target::Target& target,
                                    const Context& context, Thrift* thrift) {
  Rewriter rewriter(target, thrift);
  rewriter.new_ids_.resize(graph.values.size());
  rewriter.old_readers_ = CountLiveReaders(graph);
  rewriter.old_pinned_ = FindPinned(graph);
  rewriter.graph_.nodes.reserve(graph.nodes.size());
  rewriter.graph_.values.reserve(graph.values.size());
  bool changed = false;
  int kept = 0;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    ir::Node& node = graph.nodes[i];
    if (!IsFixed(node.op) && rewriter.old_readers_[node.results[0].index] == 0) continue;
    MARKEB_ASSIGN_OR_RETURN(const bool replaced, rewriter.RewriteNode(graph, node, rule));
    changed |= replaced;
    // One replacement may fold a large constant or copy a large filter.
    if (replaced || ++kept % 32 == 0) {
      MARKEB_RETURN_IF_ERROR(context.Progress("rewriting", static_cast<double>(i) / graph.nodes.size()));
    }
    if (rewriter.graph_.nodes.size() > kMaxNodes) {
      return Unsupported("it takes more than %d NPU operations; make the tensors or the graph smaller", kMaxNodes);
    }
  }
  for (ValueId id : graph.inputs) rewriter.graph_.inputs.push_back(rewriter.new_ids_[id.index]);
  for (ValueId id : graph.outputs) rewriter.AddOutput(rewriter.new_ids_[id.index]);
  graph = WithoutDeadNodes(rewriter.Finish());
  return changed;
}

StatusOr<bool> Rewriter::RewriteNode(ir::Graph& old, ir::Node& node, const Closure& rule) {
  const size_t first_node = graph_.nodes.size();
  const bool was_constant = std::holds_alternative<ir::Constant>(node.op);
  for (ValueId& id : node.operands) id = new_ids_[id.index];
  set_source_op(node.source_op);

  bool replaced = false;
  std::vector<ValueId> results;
  if (IsFixed(node.op)) {
    std::vector<ir::Type> types;
    for (ValueId id : node.results) types.push_back(old.type(id));
    results = AddNode(std::move(node.op), node.operands, std::move(types));
  } else {
    const ValueId old_id = node.results[0];
    Draft draft{std::move(node.op), node.operands, std::move(old.values[old_id.index].type)};
    const bool pinned = old_pinned_[old_id.index];
    const bool needed_copy = draft.As<ir::Reshape>() && MustStayApart(draft.x()) &&
                             (Producer<ir::Constant>(draft.x()) || type(draft.x()) == draft.type);
    ValueId result;
    if (!pinned || !(was_constant || needed_copy)) {
      MARKEB_ASSIGN_OR_RETURN(result, rule(*this, draft));
    }
    replaced = result.valid();
    if (replaced && graph_.type(result) != draft.type) {
      return Internal("a rewrite of %s made %s of %s", ir::NameOf(draft.op), ir::ToText(type(result)),
                      ir::ToText(draft.type));
    }
    results = {replaced ? result : Add(std::move(draft))};
    set_source_op(node.source_op);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const int index = node.results[i].index;
    results[i] = new_ids_[index] = Inherit(results[i], old.values[index], old_pinned_[index], was_constant);
  }

  readers_.resize(graph_.values.size());
  for (size_t i = 0; i < results.size(); ++i) readers_[results[i].index] += old_readers_[node.results[i].index];
  for (size_t i = graph_.nodes.size(); i-- > first_node;) {
    const ir::Node& added = graph_.nodes[i];
    if (!IsFixed(added.op) && readers_[added.results[0].index] == 0) continue;
    for (ValueId id : added.operands) ++readers_[id.index];
  }
  for (ValueId id : node.operands) Release(id);
  return replaced;
}

bool Rewriter::MustStayApart(ValueId x) const {
  return (x.index < pinned_.size() && pinned_[x.index]) || Producer<ir::Constant>(x) != nullptr;
}

ValueId Rewriter::Inherit(ValueId x, ir::Value& old_value, bool pinned, bool was_constant) {
  if (pinned && !was_constant && MustStayApart(x)) x = Add(ir::Reshape{}, {x}, type(x));
  pinned_.resize(graph_.values.size());
  ir::Value& value = graph_.values[x.index];
  if (pinned || (!pinned_[x.index] && value.source_tensor < 0)) {
    value.source_tensor = old_value.source_tensor;
    if (!old_value.name.empty()) value.name = std::move(old_value.name);
  }
  if (pinned) pinned_[x.index] = true;
  return x;
}

void Rewriter::Release(ValueId x) {
  if (--readers_[x.index] > 0) return;
  for (std::vector<ValueId> dead = {x}; !dead.empty();) {
    const ir::Node& node = NodeOf(dead.back());
    dead.pop_back();
    if (IsFixed(node.op)) continue;
    for (ValueId id : node.operands) {
      if (--readers_[id.index] == 0) dead.push_back(id);
    }
  }
}

Draft Rewriter::DraftOf(ValueId x) const { return {NodeOf(x).op, NodeOf(x).operands, type(x)}; }

Replacement Rewriter::Try(std::span<const Rule> rules, const Draft& draft) {
  const int owner = source_op();
  for (Rule rule : rules) {
    Replacement replacement = rule(*this, draft);
    if (!replacement.ok() || replacement->valid()) return replacement;
    set_source_op(owner);
  }
  return kKeep;
}

Interval Rewriter::RangeOf(ValueId x) {
  // In order, so that a value's operands are known and nothing recurses.
  while (ranges_.size() <= x.index) {
    const ValueId next{static_cast<int32_t>(ranges_.size())};
    ranges_.push_back(ResultRange(*this, NodeOf(next).op, NodeOf(next).operands, graph_.type(next)));
  }
  return ranges_[x.index];
}

}  // namespace markeb::passes
