#include "packing/short_branches.h"

#include <algorithm>
#include <map>
#include <set>

namespace markeb::packing {
namespace {

// These keep the time linear.
constexpr size_t kLongestBranch = 64;
constexpr size_t kMostReaders = 16;

// A step is a position in the given order. A view counts as a reader of its operand, and as no more bytes.
class BranchPuller {
 public:
  BranchPuller(const ir::Graph& graph, const Segmentation& cut, const std::vector<ir::NodeId>& nodes)
      : graph_(graph), nodes_(nodes), done_(nodes.size()) {
    for (size_t step = 0; step < nodes.size(); ++step) {
      for (const ir::ValueId operand : NodeAt(step).operands) readers_[OwnerOf(operand)].push_back(step);
      for (const ir::ValueId result : NodeAt(step).results) {
        makers_[result] = step;
        if (ir::IsView(NodeAt(step).op)) owners_[result] = OwnerOf(NodeAt(step).operands[0]);
        if (cut.declared[result.index]) kept_.insert(OwnerOf(result));
      }
    }
  }

  std::vector<ir::NodeId> Run() {
    for (size_t step = 0; step < nodes_.size(); ++step) {
      if (done_[step]) continue;
      for (const ir::ValueId operand : NodeAt(step).operands) {
        if (ir::IsView(NodeAt(step).op)) break;
        for (const size_t pulled : BestBranch(OwnerOf(operand), step)) Emit(pulled);
      }
      Emit(step);
    }
    return std::move(order_);
  }

 private:
  const ir::Node& NodeAt(size_t step) const { return graph_.node(nodes_[step]); }
  ir::ValueId OwnerOf(ir::ValueId value) const { return owners_.contains(value) ? owners_.at(value) : value; }

  void Emit(size_t step) {
    done_[step] = true;
    order_.push_back(nodes_[step]);
  }

  // The start of all that could run from `value` without `trunk`, after which least is alive.
  std::vector<size_t> BestBranch(ir::ValueId value, size_t trunk) {
    if (readers_[value].size() > kMostReaders || graph_.Producer<ir::Constant>(value) != nullptr) return {};
    std::vector<size_t> branch;
    const auto has_run = [&](size_t step) { return done_[step] || std::ranges::count(branch, step) > 0; };
    const auto is_made = [&](ir::ValueId x) { return !makers_.contains(x) || has_run(makers_[x]); };
    const auto is_used_up = [&](ir::ValueId x) {
      return !kept_.contains(x) && graph_.Producer<ir::Constant>(x) == nullptr && readers_[x].size() <= kMostReaders &&
             std::ranges::all_of(readers_[x], [&](size_t reader) { return reader == trunk || has_run(reader); });
    };
    int64_t growth = 0;
    std::pair<int64_t, size_t> best;  // The growth, and the length.
    for (std::set<size_t> open(readers_[value].begin(), readers_[value].end());
         !open.empty() && branch.size() < kLongestBranch;) {
      const size_t step = open.extract(open.begin()).value();
      const ir::Node& node = NodeAt(step);
      if (step == trunk || has_run(step) || node.results.empty() || !std::ranges::all_of(node.operands, is_made))
        continue;
      branch.push_back(step);
      const ir::ValueId result = node.results[0];
      if (!ir::IsView(node.op)) growth += graph_.type(result).SizeBytes();
      std::set<ir::ValueId> read;
      for (const ir::ValueId operand : node.operands) read.insert(OwnerOf(operand));
      for (const ir::ValueId owner : read) growth -= is_used_up(owner) ? graph_.type(owner).SizeBytes() : 0;
      if (const std::vector<size_t>& next = readers_[OwnerOf(result)]; next.size() <= kMostReaders)
        open.insert(next.begin(), next.end());
      best = std::min(best, {growth, branch.size()});
    }
    branch.resize(best.second);
    return branch;
  }

  const ir::Graph& graph_;
  const std::vector<ir::NodeId>& nodes_;
  std::map<ir::ValueId, ir::ValueId> owners_;  // Of the views' bytes.
  std::map<ir::ValueId, size_t> makers_;
  std::map<ir::ValueId, std::vector<size_t>> readers_;  // By owner.
  std::set<ir::ValueId> kept_;                          // For a later segment.
  std::vector<bool> done_;
  std::vector<ir::NodeId> order_;
};

}  // namespace

std::vector<ir::NodeId> WithShortBranchesFirst(const ir::Graph& graph, const Segmentation& cut,
                                               const std::vector<ir::NodeId>& nodes) {
  return BranchPuller(graph, cut, nodes).Run();
}

}  // namespace markeb::packing
