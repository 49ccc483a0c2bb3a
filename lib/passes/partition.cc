// Orders the nodes into runs of NPU work with opaque nodes between them.
#include <algorithm>
#include <map>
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
  bool floats = false;     // Opaque, and free to run anywhere between its operands and its readers.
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

  // Each unit goes as early as it can, which needs the fewest runs.
  void Schedule(const std::function<bool(int)>& keeps_order) {
    int ordered_step = 0;
    for (Unit& unit : units_) {
      const bool ordered = unit.opaque && (!keeps_order || keeps_order(graph_.nodes[unit.nodes[0]].source_op));
      unit.floats = unit.opaque && !ordered;
      unit.step = ordered ? ordered_step : 0;
      for (int need : unit.needs) unit.step = std::max(unit.step, units_[need].step);
      if ((unit.step % 2 == 0) != unit.opaque) ++unit.step;
      if (ordered) ordered_step = unit.step;
    }
  }

  // A CPU operator that does not narrow its data waits until its result is needed.
  void DelayWidening() {
    int last_step = 0;
    for (const Unit& unit : units_) last_step = std::max(last_step, unit.step + unit.step % 2);
    std::vector<int> latest(units_.size(), last_step);
    for (size_t i = units_.size(); i-- > 0;) {
      Unit& unit = units_[i];
      if (unit.floats && !Narrows(unit)) unit.step = latest[i];
      for (int need : unit.needs) latest[need] = std::min(latest[need], unit.step - unit.step % 2);
    }
  }

  // Work that nothing needs yet waits for a later run, where that leaves fewer bytes alive in between.
  void Delay() {
    int last_run = 1;
    for (const Unit& unit : units_) last_run = std::max(last_run, unit.opaque ? 0 : unit.step);
    std::vector<int> latest(units_.size(), last_run);
    std::vector<std::vector<int>> movable(last_run + 1);
    for (size_t i = units_.size(); i-- > 0;) {
      const Unit& unit = units_[i];
      if (unit.opaque) latest[i] = unit.step - 1;
      for (int need : unit.needs) latest[need] = std::min(latest[need], latest[i]);
      if (!unit.opaque && latest[i] > unit.step) movable[unit.step].push_back(static_cast<int>(i));
    }
    if (last_run > 1) IndexReaders();
    // A unit is weighed again in each run that it waits through, so many of both would take quadratic time.
    int64_t visits_left = std::ssize(units_) + (1 << 14);
    for (int step = 1; step < last_run && visits_left > 0; step += 2) {
      visits_left -= std::ssize(movable[step]);
      std::sort(movable[step].begin(), movable[step].end(), std::greater());
      // Once one branch waits, its operands do too, and another that shares them may gain by waiting.
      for (int pass = 0; pass < 2; ++pass) {
        std::vector<int> staying = movable[step];
        std::erase_if(staying, [&](int unit) { return units_[unit].step > step; });
        for (const std::vector<int>& branch : Branches(staying)) DelayBestTail(branch, step);
      }
      for (int unit : movable[step]) {
        if (units_[unit].step > step && latest[unit] > step + 2) movable[step + 2].push_back(unit);
      }
    }
  }

  std::vector<int> Order() const {
    std::vector<int> order;
    for (size_t i = 0; i < unit_of_.size(); ++i) {
      if (unit_of_[i] < 0) order.push_back(static_cast<int>(i));
    }
    std::vector<int> units = CpuWorkDepthFirst();
    std::stable_sort(units.begin(), units.end(), [&](int a, int b) { return units_[a].step < units_[b].step; });
    for (int unit : units) order.insert(order.end(), units_[unit].nodes.begin(), units_[unit].nodes.end());
    return order;
  }

 private:
  int UnitOf(ValueId x) const { return unit_of_[graph_.value(x).producer.index]; }

  bool Narrows(const Unit& unit) const {
    const ir::Node& node = graph_.nodes[unit.nodes[0]];
    int64_t growth = 0;
    for (ValueId x : node.results) growth += graph_.type(x).SizeBytes();
    for (ValueId x : node.operands) growth -= graph_.type(x).SizeBytes();
    return growth < 0;
  }

  // Between two runs, a floating unit comes just before its first reader or, if it narrows, as soon as it can.
  std::vector<int> CpuWorkDepthFirst() const {
    std::vector<std::vector<int>> followers(units_.size());
    std::vector<int> waiting_for(units_.size());
    const auto is_beside = [&](int a, int b) { return units_[a].opaque && units_[a].step == units_[b].step; };
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      for (int need : units_[unit].needs) {
        if (!is_beside(need, unit)) continue;
        followers[need].push_back(unit);
        ++waiting_for[unit];
      }
    }
    std::vector<int> order;
    std::vector<bool> done(units_.size());
    for (int root = 0; root < std::ssize(units_); ++root) {
      if (units_[root].floats && !followers[root].empty()) continue;
      for (std::vector<int> stack = {root}; !stack.empty();) {
        const int unit = stack.back();
        if (waiting_for[unit] > 0) {
          stack.push_back(*std::ranges::find_if(units_[unit].needs,
                                                [&](int need) { return is_beside(need, unit) && !done[need]; }));
          continue;
        }
        stack.pop_back();
        if (done[unit]) continue;
        done[unit] = true;
        order.push_back(unit);
        for (int next : followers[unit]) {
          if (--waiting_for[next] == 0 && units_[next].floats && Narrows(units_[next])) stack.push_back(next);
        }
      }
    }
    return order;
  }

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
        if (ir::IsView(node.op)) variable_of[node.results[0].index] = variable_of[x.index];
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

  void IndexReaders() {
    readers_.resize(graph_.values.size());
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      for (ValueId x : graph_.nodes[i].operands) readers_[x.index].push_back(unit_of_[i]);
    }
    for (ValueId x : graph_.outputs) readers_[x.index].push_back(kOutside);
  }

  // Groups the units that depend on one another, keeping their order.
  std::vector<std::vector<int>> Branches(const std::vector<int>& units) const {
    std::map<int, int> parent;
    for (int unit : units) parent[unit] = unit;
    const auto root = [&](int unit) {
      while (parent[unit] != unit) unit = parent[unit] = parent[parent[unit]];
      return unit;
    };
    for (int unit : units) {
      for (int need : units_[unit].needs) {
        if (!parent.contains(need)) continue;
        const int joined = root(unit);
        parent[root(need)] = joined;
      }
    }
    std::map<int, std::vector<int>> by_root;
    for (int unit : units) by_root[root(unit)].push_back(unit);
    std::vector<std::vector<int>> branches;
    for (auto& [ignored, branch] : by_root) branches.push_back(std::move(branch));
    return branches;
  }

  // Of the values that `unit` reads or makes, the bytes that are made by `step` and outlive the opaque nodes after it.
  int64_t BytesAcross(int unit, int step) const {
    std::set<ValueId> values;
    for (int index : units_[unit].nodes) {
      values.insert(graph_.nodes[index].operands.begin(), graph_.nodes[index].operands.end());
      values.insert(graph_.nodes[index].results.begin(), graph_.nodes[index].results.end());
    }
    const auto is_later = [&](int reader) { return reader == kOutside || units_[reader].step > step + 1; };
    int64_t bytes = 0;
    for (ValueId x : values) {
      const bool made = UnitOf(x) < 0 ? !graph_.Producer<ir::Constant>(x) : units_[UnitOf(x)].step <= step;
      if (made && std::any_of(readers_[x.index].rbegin(), readers_[x.index].rend(), is_later)) {
        bytes += graph_.type(x).SizeBytes();
      }
    }
    return bytes;
  }

  // `branch` is in reverse order, so any start of it can move to the next run.
  void DelayBestTail(const std::vector<int>& branch, int step) {
    int64_t change = 0;
    int64_t best_change = 0;
    size_t best_count = 0;
    for (size_t i = 0; i < branch.size(); ++i) {
      change -= BytesAcross(branch[i], step);
      units_[branch[i]].step += 2;
      change += BytesAcross(branch[i], step);
      if (change > best_change) continue;
      best_change = change;
      best_count = i + 1;
    }
    for (size_t i = best_count; i < branch.size(); ++i) units_[branch[i]].step = step;
  }

  static constexpr int kOutside = -1;

  const ir::Graph& graph_;
  std::vector<int> unit_of_;  // -1 for inputs and constants.
  std::vector<Unit> units_;
  std::vector<std::vector<int>> readers_;  // The units that read each value.
};

}  // namespace

ir::Graph Partition(const ir::Graph& graph, const std::function<bool(int)>& has_side_effects) {
  Partitioner partitioner(graph);
  partitioner.Schedule(has_side_effects);
  partitioner.DelayWidening();
  partitioner.Delay();
  return Reordered(graph, partitioner.Order());
}

}  // namespace markeb::passes
