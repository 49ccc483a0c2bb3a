// A region is a run of nodes that are all cut at the same places, along an axis that each of them keeps apart. Its
// values are joined again only where something outside it reads them.
//
//   scores = matmul(q, k)              for each band of queries:
//   y = matmul(softmax(scores), v)       y[band] = matmul(softmax(matmul(q[band], k)), v)
#include <algorithm>
#include <map>
#include <set>

#include "passes/lean/parts.h"
#include "passes/lean/rules.h"

namespace markeb::passes {
namespace {

// Each band repeats its region's commands, or its operators in the file.
constexpr int64_t kMostBands = 32;
constexpr int64_t kMostCpuBands = 16;
// TFLite Micro's records for the few operators of one band.
constexpr int64_t kCpuBandBytes = 720;

// One more band must spare more of the two float maps that are alive at a time than its records take.
int64_t CpuBandsFor(int64_t map_bytes) {
  int64_t bands = 1;
  while (bands < kMostCpuBands && 2 * map_bytes > bands * (bands + 1) * kCpuBandBytes) ++bands;
  return bands;
}

struct Cutting {
  size_t axis = 0;
  Dims cuts;  // From 0 to the axis's size.
};

using Region = std::map<ir::NodeId, Cutting>;

Cutting EvenCutting(const Dims& shape, size_t axis, int64_t bands) {
  Cutting cutting{axis};
  const int64_t each = CeilDiv(shape[axis], bands);
  for (int64_t cut = 0; cut < shape[axis]; cut += each) cutting.cuts.push_back(cut);
  cutting.cuts.push_back(shape[axis]);
  return cutting;
}

class Splitter {
 public:
  Splitter(const ir::Graph& graph, Thrift& thrift) : graph_(graph), thrift_(thrift), readers_(graph.values.size()) {
    for (ir::NodeId id{0}; id.index < std::ssize(graph.nodes); ++id.index) {
      for (const ValueId operand : graph.node(id).operands) readers_[operand.index].push_back(id);
    }
  }

  // Offers each node that is in no region yet as the start of one.
  ir::Graph Run(Region (Splitter::*start)(ir::NodeId)) {
    for (ir::NodeId id{0}; id.index < std::ssize(graph_.nodes); ++id.index) {
      if (taken_.contains(id) || graph_.node(id).results.size() != 1) continue;
      Region region = (this->*start)(id);
      const auto is_wanted = [&](const auto& entry) {
        return thrift_.source_ops.contains(graph_.node(entry.first).source_op);
      };
      if (std::ranges::none_of(region, is_wanted)) continue;
      for (const auto& [member, cutting] : region) thrift_.source_ops.insert(graph_.node(member).source_op);
      taken_.merge(region);
    }
    return Rebuild();
  }

  // The concatenation itself stays as it is: a slice of it is one of its pieces.
  Region AtConcatenation(ir::NodeId id) {
    const ir::Node& node = graph_.node(id);
    const auto* concat = std::get_if<ir::Concat>(&node.op);
    if (concat == nullptr || node.operands.size() < 2 || std::ssize(node.operands) > kMostBands ||
        !IsLarge(node.results[0]))
      return {};
    const Dims& shape = ShapeOf(id);
    Cutting cutting{
        static_cast<size_t>(std::ranges::mismatch(shape, graph_.type(node.operands[0]).shape).in1 - shape.begin()),
        {0}};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ir::Type& piece = graph_.type(node.operands[i]);
      const int64_t size = piece.shape[cutting.axis];
      const bool follows =
          concat->places[i].begin[cutting.axis] == cutting.cuts.back() && concat->places[i].step[cutting.axis] == 1;
      if (!follows || piece.Elements() / size != Product(shape) / shape[cutting.axis]) return {};
      // The work on a constant piece would be folded, and so hidden from `verify`.
      if (std::holds_alternative<ir::Constant>(graph_.node(graph_.value(node.operands[i]).producer).op)) return {};
      cutting.cuts.push_back(cutting.cuts.back() + size);
    }
    Region region = Trace(id, std::move(cutting));
    region.erase(id);
    const auto computes = [&](const auto& entry) { return !ir::IsView(graph_.node(entry.first).op); };
    return std::ranges::any_of(region, computes) ? region : Region{};
  }

  // Along the axis that spares most.
  Region AtRowWork(ir::NodeId id) {
    const ir::Node& node = graph_.node(id);
    if (!std::holds_alternative<ir::Softmax>(node.op) && !std::holds_alternative<ir::MatMul>(node.op)) return {};
    const Dims& shape = ShapeOf(id);
    Region best;
    int64_t most_spared = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!LinksAlong(graph_, node, axis)) continue;
      int64_t bands = 1;
      for (const auto& [member, cutting] : Trace(id, {axis, {0, shape[axis]}}))
        bands = std::max(bands, BandsFor(WorkBytes(member)));
      Region region = Trace(id, EvenCutting(shape, axis, std::min(bands, kMostBands)));
      int64_t spared = 0;
      for (const auto& [member, cutting] : region) {
        const bool is_inside = std::ranges::all_of(readers_[graph_.node(member).results[0].index],
                                                   [&](ir::NodeId reader) { return region.contains(reader); });
        const int64_t bytes =
            WorkBytes(member) - (is_inside ? 0 : graph_.type(graph_.node(member).results[0]).SizeBytes());
        spared += bytes - bytes / (std::ssize(cutting.cuts) - 1);
      }
      if (spared <= most_spared) continue;
      most_spared = spared;
      best = std::move(region);
    }
    return best;
  }

  Region AtHeads(ir::NodeId id) {
    const ir::Node& node = graph_.node(id);
    if (!std::holds_alternative<ir::MatMul>(node.op) || !IsLarge(node.results[0])) return {};
    const int64_t heads = graph_.type(node.operands[1]).shape[0];
    if (heads == 1 || !LinksAlong(graph_, node, 0)) return {};
    return Trace(id, EvenCutting(ShapeOf(id), 0, std::min({heads, BandsFor(WorkBytes(id)), kMostBands})));
  }

  // No float value may leave it, since only the NPU cuts and joins.
  Region AtFloatIsland(ir::NodeId first) {
    const auto is_float = [&](ValueId value) { return graph_.type(value).element == DataType::kInt32; };
    const ValueId result = graph_.node(first).results[0];
    if (!is_float(result) || !IsLarge(result) || !seen_.insert(first).second) return {};
    const Dims& shape = ShapeOf(first);
    const int64_t bytes = graph_.type(result).SizeBytes();
    const int64_t bands = std::min(CeilDiv(bytes, thrift_.piece_bytes), CpuBandsFor(bytes));
    if (shape.size() < 2 || bands == 1) return {};
    const auto longest = std::ranges::max_element(shape.begin(), shape.end() - 1, {},
                                                  [&](int64_t size) { return std::min(size, bands); });
    const Cutting cutting = EvenCutting(shape, longest - shape.begin(), bands);
    const size_t from_last = shape.end() - longest;

    Region region;
    for (std::vector<ir::NodeId> open = {first}; !open.empty();) {
      const ir::NodeId id = open.back();
      open.pop_back();
      const ir::Node& node = graph_.node(id);
      if (region.contains(id)) continue;
      if (!std::holds_alternative<ir::Opaque>(node.op) || node.results.size() != 1) return {};
      seen_.insert(id);
      const size_t axis = ShapeOf(id).size() - from_last;
      if (axis >= ShapeOf(id).size() || !LinksAlong(graph_, node, axis)) return {};
      region[id] = {axis, cutting.cuts};
      for (const std::vector<ValueId>* values : {&node.operands, &node.results}) {
        for (const ValueId value : *values) {
          if (!is_float(value)) continue;
          if (std::ranges::count(graph_.outputs, value) > 0) return {};
          open.push_back(graph_.value(value).producer);
          open.insert(open.end(), readers_[value.index].begin(), readers_[value.index].end());
        }
      }
    }
    return region;
  }

 private:
  const Dims& ShapeOf(ir::NodeId id) const { return graph_.type(graph_.node(id).results[0]).shape; }
  bool IsLarge(ValueId value) const { return graph_.type(value).SizeBytes() > thrift_.piece_bytes; }

  // Bands are dear in commands, so each may be larger than a value that is worth cutting.
  int64_t BandsFor(int64_t bytes) const { return CeilDiv(bytes, 2 * thrift_.piece_bytes); }

  // A softmax keeps a few words for each row. Its other int32 maps can be rings.
  int64_t WorkBytes(ir::NodeId id) const {
    const ir::Node& node = graph_.node(id);
    const ir::Type& type = graph_.type(node.results[0]);
    constexpr int64_t kRowBytes = 16;
    const bool is_softmax = std::holds_alternative<ir::Softmax>(node.op);
    return type.SizeBytes() + (is_softmax ? kRowBytes * type.Elements() / type.shape.back() : 0);
  }

  // How to cut a node so that it reads the parts of `value`.
  std::optional<Cutting> Follow(const ir::Node& node, ValueId value, const Cutting& given) const {
    // Joining a small value costs little. A transpose is a copy, and may as well be the one that joins it.
    const bool moves = std::holds_alternative<ir::Transpose>(node.op) || std::holds_alternative<ir::Reshape>(node.op);
    if (node.results.size() != 1 || std::holds_alternative<ir::Opaque>(node.op) || (!IsLarge(value) && !moves))
      return std::nullopt;
    for (size_t axis = 0; axis < graph_.type(node.results[0]).shape.size(); ++axis) {
      const std::optional<AxisLinks> links = LinksAlong(graph_, node, axis);
      if (!links) continue;
      const std::optional<AxisLink>& link = (*links)[std::ranges::find(node.operands, value) - node.operands.begin()];
      if (!link || link->axis != given.axis) continue;
      Cutting cutting{axis};
      for (const int64_t cut : given.cuts) {
        if (cut * link->denominator % link->numerator != 0) return std::nullopt;
        cutting.cuts.push_back(cut * link->denominator / link->numerator);
      }
      return cutting;
    }
    return std::nullopt;
  }

  // Bands that went on past it would have all the heads take turns, and keep all their matrices.
  static bool JoinsHeads(const ir::Node& start, const ir::Node& node) {
    return std::holds_alternative<ir::MatMul>(start.op) && std::holds_alternative<ir::Concat>(node.op);
  }

  Region Trace(ir::NodeId first, Cutting cutting) const {
    Region region = {{first, std::move(cutting)}};
    // Readers come later, and so are met as the loop goes on.
    for (const auto& [id, given] : region) {
      const ValueId value = graph_.node(id).results[0];
      for (const ir::NodeId reader : readers_[value.index]) {
        if (taken_.contains(reader) || region.contains(reader) || JoinsHeads(graph_.node(first), graph_.node(reader)))
          continue;
        if (std::optional<Cutting> next = Follow(graph_.node(reader), value, given)) region[reader] = *std::move(next);
      }
    }
    return region;
  }

  ir::Graph Rebuild() const {
    FilterParts filters;
    PartCopier copier(graph_, filters);
    for (ir::NodeId id{0}; id.index < std::ssize(graph_.nodes); ++id.index) {
      const ir::Node& node = graph_.node(id);
      const auto entry = taken_.find(id);
      if (entry == taken_.end()) {
        copier.Copy(node);
        continue;
      }
      const auto& [axis, cuts] = entry->second;
      std::vector<ValueId> parts;
      for (size_t i = 1; i < cuts.size(); ++i)
        parts.push_back(copier.MakePart(node, axis, {cuts[i - 1], cuts[i]}, node.source_op));
      copier.Replace(node.results[0], copier.AddConcat(std::move(parts), axis));
    }
    return copier.FinishCopy();
  }

  const ir::Graph& graph_;
  Thrift& thrift_;
  std::vector<std::vector<ir::NodeId>> readers_;
  Region taken_;               // All the regions so far.
  std::set<ir::NodeId> seen_;  // In a float island that has been tried.
};

}  // namespace

ir::Graph SplitAtConcatenations(const ir::Graph& graph, Thrift& thrift) {
  return Splitter(graph, thrift).Run(&Splitter::AtConcatenation);
}

ir::Graph SplitIntoHeads(const ir::Graph& graph, Thrift& thrift) {
  return Splitter(graph, thrift).Run(&Splitter::AtHeads);
}

ir::Graph SplitIntoBands(const ir::Graph& graph, Thrift& thrift) {
  return Splitter(graph, thrift).Run(&Splitter::AtRowWork);
}

ir::Graph SplitFloatIslands(const ir::Graph& graph, Thrift& thrift) {
  return Splitter(graph, thrift).Run(&Splitter::AtFloatIsland);
}

}  // namespace markeb::passes
