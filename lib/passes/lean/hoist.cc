//   g = conv(h), [4 * units]          a = conv(h) with the first quarter of the weights
//   a = slice(g), b = slice(g), ...   b = conv(h) with the second, ...
#include <algorithm>
#include <set>

#include "passes/lean/parts.h"
#include "passes/lean/rules.h"
#include "passes/optimize/rules.h"

namespace markeb::passes {
namespace {

// A slice rises by one node in each round.
constexpr int kMostRounds = 16;

Range RangeOf(const ir::Graph& graph, const ir::Node& slice, size_t axis) {
  const auto& [begin, step] = std::get<ir::Slice>(slice.op);
  return {begin[axis], begin[axis] + (graph.type(slice.results[0]).shape[axis] - 1) * step[axis] + 1};
}

// An axis along which the slices take stretches that are equal or apart, so that nothing is computed twice.
std::optional<size_t> AxisToCut(const ir::Graph& graph, ValueId value, const std::vector<const ir::Node*>& slices) {
  const ir::Node& producer = graph.node(graph.value(value).producer);
  const ir::Type& type = graph.type(value);
  // Its operands will wait in its place.
  const auto is_much_larger = [&](ValueId x) {
    return graph.type(x).SizeBytes() > 2 * type.SizeBytes() && !graph.Producer<ir::Constant>(x);
  };
  if (std::holds_alternative<ir::Opaque>(producer.op) || std::ranges::any_of(producer.operands, is_much_larger))
    return std::nullopt;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const std::optional<AxisLinks> links = LinksAlong(graph, producer, axis);
    if (!links) continue;
    std::set<Range> ranges;
    for (const ir::Node* slice : slices) ranges.insert(RangeOf(graph, *slice, axis));
    const auto can_cut = [&](const Range& range) {
      return range.size() < type.shape[axis] && CanCut(*links, range.begin) && CanCut(*links, range.end);
    };
    if (std::ranges::all_of(ranges, can_cut) && std::ranges::adjacent_find(ranges, &Range::Meets) == ranges.end())
      return axis;
  }
  return std::nullopt;
}

// Nothing if no slice can rise.
std::optional<ir::Graph> HoistOnce(const ir::Graph& graph, const Thrift& thrift, FilterParts& filters) {
  std::vector<std::vector<const ir::Node*>> slices(graph.values.size());
  std::vector<bool> read_whole(graph.values.size());
  for (const ValueId output : graph.outputs) read_whole[output.index] = true;
  for (const ir::Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) {
      if (std::holds_alternative<ir::Slice>(node.op)) {
        slices[operand.index].push_back(&node);
      } else {
        read_whole[operand.index] = true;
      }
    }
  }
  const auto filter_of = [&](ValueId value) {
    const auto* convolution = graph.Producer<ir::Conv>(value);
    return convolution == nullptr ? nullptr : convolution->filter.get();
  };
  std::map<ValueId, size_t> axes;
  // All users of a filter that is cut follow in a second pass, or it would be stored both whole and in parts.
  std::set<const Filter*> cut_filters;
  for (const bool follows : {false, true}) {
    for (ValueId value{0}; value.index < std::ssize(graph.values); ++value.index) {
      const auto is_wanted = [&](const ir::Node* node) {
        return follows ? cut_filters.contains(filter_of(value))
                       : thrift.Covers(node->source_op, graph.type(value).SizeBytes());
      };
      if (read_whole[value.index] || slices[value.index].empty() || axes.contains(value)) continue;
      if (!is_wanted(&graph.node(graph.value(value).producer)) && std::ranges::none_of(slices[value.index], is_wanted))
        continue;
      const std::optional<size_t> axis = AxisToCut(graph, value, slices[value.index]);
      if (axis) axes[value] = *axis;
      if (axis == graph.type(value).shape.size() - 1 && filter_of(value) != nullptr)
        cut_filters.insert(filter_of(value));
    }
  }
  if (axes.empty()) return std::nullopt;

  PartCopier copier(graph, filters);
  for (const ir::Node& node : graph.nodes) {
    const auto entry = node.operands.empty() ? axes.end() : axes.find(node.operands[0]);
    if (entry == axes.end()) {
      copier.Copy(node);
      continue;
    }
    const auto [value, axis] = *entry;
    const ValueId part =
        copier.MakePart(graph.node(graph.value(value).producer), axis, RangeOf(graph, node, axis), node.source_op);
    ir::Slice rest = std::get<ir::Slice>(node.op);
    rest.begin[axis] = 0;
    copier.Replace(node.results[0], copier.AddSlice(part, rest.begin, graph.type(node.results[0]).shape, rest.step));
  }
  return copier.FinishCopy();
}

}  // namespace

StatusOr<ir::Graph> HoistSlices(ir::Graph graph, const Thrift& thrift, const target::Target& target,
                                const Context& context) {
  constexpr Rule kMerging[] = {SimplifyViews};
  FilterParts filters;
  for (int round = 0; round < kMostRounds; ++round) {
    MARKEB_ASSIGN_OR_RETURN(const bool merged, Rewriter::Run(graph, kMerging, target, context));
    std::optional<ir::Graph> hoisted = HoistOnce(graph, thrift, filters);
    if (!hoisted && !merged) break;
    if (hoisted) graph = *std::move(hoisted);
  }
  return graph;
}

}  // namespace markeb::passes
