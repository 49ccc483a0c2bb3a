// Orders the nodes into runs of NPU work with opaque nodes between them.
#include <algorithm>
#include <numeric>
#include <set>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace markeb::passes {
namespace {

// An opaque node, or the neighbouring nodes of one source operator.
struct Unit {
  std::vector<int> nodes;
  bool opaque = false;
  bool assigns = false;
  std::vector<int> needs;  // Earlier units.
  int step = 0;            // Odd for NPU runs, even for the opaque nodes between them.
};

template <typename T>
bool Is(const ir::Node& node) {
  return std::holds_alternative<T>(node.op);
}

class Partitioner {
 public:
  explicit Partitioner(const ir::Graph& graph) : graph_(graph), unit_of_(graph.nodes.size(), -1) {
    FormUnits();
    LinkVariables();
  }

  // Each unit goes as early as it can, which needs the fewest runs. Returns their number.
  int Schedule(const std::function<bool(int)>& keeps_order) {
    int ordered_step = 0;
    int last = 0;
    for (Unit& unit : units_) {
      const bool ordered = unit.opaque && keeps_order(graph_.nodes[unit.nodes[0]].source_op);
      unit.step = ordered ? ordered_step : 0;
      for (int need : unit.needs) unit.step = std::max(unit.step, units_[need].step);
      if ((unit.step % 2 == 0) != unit.opaque) ++unit.step;
      if (ordered) ordered_step = unit.step;
      if (!unit.opaque) last = std::max(last, unit.step);
    }
    return (last + 1) / 2;
  }

  // What grows the data, or only renames it, waits for the run of its first reader.
  void DelayWideningUnits() {
    constexpr int kNever = std::numeric_limits<int>::max();
    std::vector<int> latest(units_.size(), kNever);
    for (size_t i = units_.size(); i-- > 0;) {
      Unit& unit = units_[i];
      if (!unit.opaque && latest[i] != kNever && Widens(static_cast<int>(i))) unit.step = latest[i];
      for (int need : unit.needs) latest[need] = std::min(latest[need], unit.step - unit.opaque);
    }
  }

  std::vector<int> Order() const {
    std::vector<int> order;
    for (size_t i = 0; i < unit_of_.size(); ++i) {
      if (unit_of_[i] < 0) order.push_back(static_cast<int>(i));
    }
    std::vector<int> units(units_.size());
    std::iota(units.begin(), units.end(), 0);
    std::stable_sort(units.begin(), units.end(), [&](int a, int b) { return units_[a].step < units_[b].step; });
    for (int unit : units) order.insert(order.end(), units_[unit].nodes.begin(), units_[unit].nodes.end());
    return order;
  }

 private:
  int UnitOf(ValueId x) const { return unit_of_[graph_.value(x).producer.index]; }

  void AddToUnit(int index, bool joins) {
    const ir::Node& node = graph_.nodes[index];
    if (!joins) units_.push_back({.opaque = Is<ir::Opaque>(node), .assigns = Is<ir::Assign>(node)});
    const int unit = unit_of_[index] = static_cast<int>(units_.size()) - 1;
    units_[unit].nodes.push_back(index);
    for (ValueId x : node.operands) {
      if (UnitOf(x) >= 0 && UnitOf(x) != unit) units_[unit].needs.push_back(UnitOf(x));
    }
  }

  // Assignments come last, so that they can wait for every reader of their variable.
  void FormUnits() {
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const ir::Node& node = graph_.nodes[i];
      if (Is<ir::Input>(node) || Is<ir::Constant>(node) || Is<ir::Assign>(node)) continue;
      const bool joins = !units_.empty() && !units_.back().opaque && !Is<ir::Opaque>(node) && node.source_op >= 0 &&
                         graph_.nodes[units_.back().nodes[0]].source_op == node.source_op;
      AddToUnit(static_cast<int>(i), joins);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (Is<ir::Assign>(graph_.nodes[i])) AddToUnit(static_cast<int>(i), false);
    }
  }

  // A variable's readers include those of its views. An opaque node may also write it, so it keeps its place among
  // them.
  void LinkVariables() {
    std::vector<int> variable_of(graph_.values.size(), -1);
    std::vector<std::vector<int>> users(graph_.values.size());
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const ir::Node& node = graph_.nodes[i];
      if (Is<ir::Input>(node) && std::get<ir::Input>(node.op).variable) {
        variable_of[node.results[0].index] = node.results[0].index;
      }
      for (ValueId x : node.operands) {
        if (variable_of[x.index] < 0) continue;
        users[variable_of[x.index]].push_back(unit_of_[i]);
        if (Is<ir::Reshape>(node) || Is<ir::Slice>(node) || Is<ir::Bitcast>(node)) {
          variable_of[node.results[0].index] = variable_of[x.index];
        }
      }
    }
    for (std::vector<int>& list : users) {
      std::sort(list.begin(), list.end());
      list.erase(std::unique(list.begin(), list.end()), list.end());
      size_t barrier = 0;
      for (size_t i = 1; i < list.size(); ++i) {
        Unit& unit = units_[list[i]];
        const bool writes = unit.opaque || unit.assigns;
        if (writes) unit.needs.insert(unit.needs.end(), list.begin() + barrier, list.begin() + i);
        if (!writes && units_[list[barrier]].opaque) unit.needs.push_back(list[barrier]);
        if (writes) barrier = i;
      }
    }
  }

  bool Widens(int unit) const {
    std::set<ValueId> operands;
    for (int index : units_[unit].nodes) {
      for (ValueId x : graph_.nodes[index].operands) {
        if (UnitOf(x) != unit && !graph_.Producer<ir::Constant>(x)) operands.insert(x);
      }
    }
    int64_t read_bytes = 0;
    for (ValueId x : operands) read_bytes += graph_.type(x).SizeBytes();
    const ir::Node& last = graph_.nodes[units_[unit].nodes.back()];
    return !last.results.empty() && graph_.type(last.results[0]).SizeBytes() >= read_bytes;
  }

  const ir::Graph& graph_;
  std::vector<int> unit_of_;  // -1 for inputs and constants.
  std::vector<Unit> units_;
};

}  // namespace

ir::Graph Partition(const ir::Graph& graph, const std::function<bool(int)>& has_side_effects) {
  Partitioner partitioner(graph);
  const auto always = [](int) { return true; };
  const int in_order = partitioner.Schedule(always);
  if (has_side_effects && partitioner.Schedule(has_side_effects) >= in_order) partitioner.Schedule(always);
  partitioner.DelayWideningUnits();
  return Reordered(graph, partitioner.Order());
}

}  // namespace markeb::passes
