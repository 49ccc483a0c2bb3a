#include "packing/order.h"

#include <algorithm>
#include <map>
#include <utility>

#include "packing/short_branches.h"

namespace markeb::packing {
namespace {

using Order = std::vector<ir::NodeId>;

class Orderer {
 public:
  Orderer(const ir::Graph& graph, const Segmentation& cut)
      : graph_(graph),
        cut_(cut),
        owner_(graph.values.size()),
        readers_(graph.values.size()),
        depth_(graph.values.size()),
        last_read_(graph.values.size()),
        visited_(graph.nodes.size()) {
    for (const ir::Node& node : graph.nodes) {
      int depth = 0;
      for (const ir::ValueId operand : node.operands) {
        ++readers_[operand.index];
        depth = std::max(depth, depth_[operand.index] + 1);
      }
      for (const ir::ValueId result : node.results) {
        depth_[result.index] = depth;
        owner_[result.index] = IsView(node.op) ? owner_[node.operands[0].index] : result;
      }
    }
  }

  // Each node comes as late as the results allow, which also puts the links of a chain side by side. With
  // `deepest_first`, a short branch waits for the long one that it joins.
  Order DepthFirst(const Order& nodes, int segment, bool deepest_first) {
    Order order;
    std::vector<std::pair<ir::NodeId, std::vector<ir::ValueId>>> stack;  // With the operands left, the next one last.
    const auto enter = [&](ir::NodeId id) {
      if (visited_[id.index]) return;
      visited_[id.index] = true;
      std::vector<ir::ValueId> operands(graph_.node(id).operands.rbegin(), graph_.node(id).operands.rend());
      const auto shallower = [&](ir::ValueId a, ir::ValueId b) { return depth_[a.index] < depth_[b.index]; };
      if (deepest_first) std::stable_sort(operands.begin(), operands.end(), shallower);
      stack.emplace_back(id, std::move(operands));
    };
    for (const ir::NodeId root : nodes) {
      const std::vector<ir::ValueId>& results = graph_.node(root).results;
      if (results.empty() || cut_.declared[results[0].index] || readers_[results[0].index] == 0) enter(root);
      while (!stack.empty()) {
        if (stack.back().second.empty()) {
          order.push_back(stack.back().first);
          stack.pop_back();
          continue;
        }
        const ir::ValueId operand = stack.back().second.back();
        stack.back().second.pop_back();
        if (cut_.segment_of[operand.index] == segment) enter(graph_.value(operand).producer);
      }
    }
    for (const ir::NodeId id : nodes) visited_[id.index] = false;
    return order;
  }

  // Each assignment goes right after its value is made and its variable last read, so that the value dies early.
  Order WithAssignmentsPlaced(const Order& nodes) {
    const auto assigns = [&](ir::NodeId id) { return std::holds_alternative<ir::Assign>(graph_.node(id).op); };
    if (std::none_of(nodes.begin(), nodes.end(), assigns)) return nodes;
    std::map<ir::ValueId, size_t> made;
    std::map<ir::ValueId, size_t> read;
    std::vector<Order> slots(nodes.size() + 1);
    for (size_t position = 1; position <= nodes.size(); ++position) {
      const ir::NodeId id = nodes[position - 1];
      if (assigns(id)) continue;
      slots[position] = {id};
      for (const ir::ValueId result : graph_.node(id).results) made[result] = position;
      for (const ir::ValueId operand : graph_.node(id).operands) read[owner_[operand.index]] = position;
    }
    for (const ir::NodeId id : nodes) {
      const std::vector<ir::ValueId>& operands = graph_.node(id).operands;
      if (assigns(id)) slots[std::max(read[operands[0]], made[operands[1]])].push_back(id);
    }
    Order order;
    for (const Order& slot : slots) order.insert(order.end(), slot.begin(), slot.end());
    return order;
  }

  // Cascades flatten the highest peaks, so the lower ones count too: this sums a high power of the live bytes.
  double Pressure(const Order& order) {
    std::vector<int64_t> freed(order.size() + 1);
    for (size_t position = 0; position < order.size(); ++position) {
      for (const ir::ValueId operand : graph_.node(order[position]).operands) {
        last_read_[owner_[operand.index].index] = position + 1;
      }
    }
    int64_t live = 0;
    for (const ir::NodeId id : order) {
      for (const ir::ValueId operand : graph_.node(id).operands) {
        const ir::ValueId owner = owner_[operand.index];
        const size_t end = std::exchange(last_read_[owner.index], 0);
        if (end == 0 || graph_.Producer<ir::Constant>(owner) != nullptr) continue;
        const bool made_here = cut_.segment_of[owner.index] == cut_.segment_of[FirstResult(id).index];
        if (!made_here) live += graph_.type(owner).SizeBytes();
        if (!made_here || !cut_.declared[owner.index]) freed[end] += graph_.type(owner).SizeBytes();
      }
    }
    double pressure = 0;
    for (size_t position = 0; position < order.size(); ++position) {
      const ir::Node& node = graph_.node(order[position]);
      live -= freed[position];
      if (IsView(node.op) || node.results.empty()) continue;
      live += graph_.type(node.results[0]).SizeBytes();
      const double square = static_cast<double>(live) * static_cast<double>(live);
      pressure += square * square;
    }
    return pressure;
  }

 private:
  ir::ValueId FirstResult(ir::NodeId id) const {
    const ir::Node& node = graph_.node(id);
    return node.results.empty() ? node.operands.back() : node.results[0];
  }

  const ir::Graph& graph_;
  const Segmentation& cut_;
  std::vector<ir::ValueId> owner_;  // The value whose bytes each one is a view of.
  std::vector<int> readers_;
  std::vector<int> depth_;  // The longest path to each value.
  std::vector<size_t> last_read_;
  std::vector<bool> visited_;
};

}  // namespace

Segmentation OrderSegments(const ir::Graph& graph) {
  Order file_order(graph.nodes.size());
  for (size_t i = 0; i < file_order.size(); ++i) file_order[i].index = static_cast<int32_t>(i);
  Segmentation cut = CutIntoSegments(graph, file_order);
  Orderer orderer(graph, cut);
  for (size_t segment = 0; segment < cut.nodes.size(); ++segment) {
    Order& nodes = cut.nodes[segment];
    nodes = orderer.WithAssignmentsPlaced(nodes);
    if (nodes.size() < 3) continue;
    const Order in_file = nodes;
    double least = orderer.Pressure(nodes);
    for (const bool deepest_first : {true, false}) {
      Order order =
          orderer.WithAssignmentsPlaced(orderer.DepthFirst(in_file, static_cast<int>(segment), deepest_first));
      if (const double pressure = orderer.Pressure(order); pressure <= least) {
        least = pressure;
        nodes = std::move(order);
      }
    }
    Order order = orderer.WithAssignmentsPlaced(WithShortBranchesFirst(graph, cut, nodes));
    if (orderer.Pressure(order) < least) nodes = std::move(order);
  }
  return cut;
}

}  // namespace markeb::packing
