#include "schedule/order.h"

#include <utility>

namespace markeb::schedule {
namespace {

using Order = std::vector<ir::NodeId>;

bool IsView(const ir::Op& op) {
  return std::holds_alternative<ir::Reshape>(op) || std::holds_alternative<ir::Slice>(op) ||
         std::holds_alternative<ir::Bitcast>(op) || std::holds_alternative<ir::Transpose>(op);
}

class Orderer {
 public:
  Orderer(const ir::Graph& graph, const packing::Segmentation& cut)
      : graph_(graph),
        cut_(cut),
        owner_(graph.values.size()),
        readers_(graph.values.size()),
        last_read_(graph.values.size()),
        visited_(graph.nodes.size()) {
    for (const ir::Node& node : graph.nodes) {
      for (const ir::ValueId operand : node.operands) ++readers_[operand.index];
      for (const ir::ValueId result : node.results) {
        owner_[result.index] = IsView(node.op) ? owner_[node.operands[0].index] : result;
      }
    }
  }

  // Each node comes as late as the results allow, which also puts the links of a chain side by side.
  Order DepthFirst(const Order& nodes, int segment) {
    Order order;
    std::vector<std::pair<ir::NodeId, size_t>> stack;
    for (const ir::NodeId root : nodes) {
      const std::vector<ir::ValueId>& results = graph_.node(root).results;
      const bool is_end = results.empty() || cut_.declared[results[0].index] || readers_[results[0].index] == 0;
      if (is_end && !visited_[root.index]) stack.emplace_back(root, 0);
      while (!stack.empty()) {
        const ir::NodeId id = stack.back().first;
        const std::vector<ir::ValueId>& operands = graph_.node(id).operands;
        visited_[id.index] = true;
        if (stack.back().second == operands.size()) {
          order.push_back(id);
          stack.pop_back();
          continue;
        }
        const ir::ValueId operand = operands[stack.back().second++];
        const ir::NodeId producer = graph_.value(operand).producer;
        if (cut_.segment_of[operand.index] == segment && !visited_[producer.index]) stack.emplace_back(producer, 0);
      }
    }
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
  const packing::Segmentation& cut_;
  std::vector<ir::ValueId> owner_;  // The value whose bytes each one is a view of.
  std::vector<int> readers_;
  std::vector<size_t> last_read_;
  std::vector<bool> visited_;
};

}  // namespace

packing::Segmentation OrderSegments(const ir::Graph& graph) {
  Order file_order(graph.nodes.size());
  for (size_t i = 0; i < file_order.size(); ++i) file_order[i].index = static_cast<int32_t>(i);
  packing::Segmentation cut = packing::CutIntoSegments(graph, file_order);
  Orderer orderer(graph, cut);
  for (size_t segment = 0; segment < cut.nodes.size(); ++segment) {
    Order& nodes = cut.nodes[segment];
    if (nodes.size() < 3) continue;
    Order depth_first = orderer.DepthFirst(nodes, static_cast<int>(segment));
    if (depth_first != nodes && orderer.Pressure(depth_first) <= orderer.Pressure(nodes))
      nodes = std::move(depth_first);
  }
  return cut;
}

}  // namespace markeb::schedule
