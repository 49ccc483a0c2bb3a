#include "packing/segments.h"

#include <utility>

namespace markeb::packing {

Segmentation CutIntoSegments(const ir::Graph& graph, std::span<const ir::NodeId> order) {
  const size_t count = graph.values.size();
  Segmentation cut{.segment_of = std::vector<int>(count, -1), .declared = std::vector<bool>(count)};
  std::vector<int> last_listed_by(count, -1);
  for (const ir::NodeId id : order) {
    const ir::Node& node = graph.node(id);
    if (std::holds_alternative<ir::Input>(node.op) || std::holds_alternative<ir::Constant>(node.op)) continue;
    const bool on_cpu = std::holds_alternative<ir::Opaque>(node.op);
    if (on_cpu || cut.segments.empty() || cut.segments.back().cpu_node.valid()) {
      cut.segments.push_back({.cpu_node = on_cpu ? id : ir::NodeId{}});
      cut.nodes.emplace_back();
    }
    const int segment = static_cast<int>(cut.segments.size()) - 1;
    cut.nodes.back().push_back(id);
    for (const ir::ValueId operand : node.operands) {
      if (cut.segment_of[operand.index] == segment || graph.Producer<ir::Constant>(operand) != nullptr) continue;
      cut.declared[operand.index] = true;
      if (std::exchange(last_listed_by[operand.index], segment) != segment)
        cut.segments.back().inputs.push_back(operand);
    }
    for (const ir::ValueId result : node.results) {
      cut.segment_of[result.index] = segment;
      cut.declared[result.index] = on_cpu;
    }
  }
  for (const ir::ValueId input : graph.inputs) cut.declared[input.index] = true;
  for (const ir::ValueId output : graph.outputs) {
    cut.declared[output.index] = graph.Producer<ir::Constant>(output) == nullptr;
  }
  for (size_t segment = 0; segment < cut.segments.size(); ++segment) {
    for (const ir::NodeId id : cut.nodes[segment]) {
      for (const ir::ValueId result : graph.node(id).results) {
        if (cut.declared[result.index]) cut.segments[segment].outputs.push_back(result);
      }
    }
  }
  return cut;
}

}  // namespace markeb::packing
