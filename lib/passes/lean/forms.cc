#include "passes/lean/forms.h"

#include <algorithm>

#include "ir/verifier.h"
#include "passes/lean/rules.h"
#include "passes/pipeline.h"
#include "passes/speed/fastest.h"

namespace markeb::passes {
namespace {

std::vector<ir::Type> TypesOf(const ir::Graph& graph) {
  std::vector<ir::Type> types;
  types.reserve(graph.values.size());
  for (const ir::Value& value : graph.values) types.push_back(value.type);
  return types;
}

// A cascade needs its neighbours turned too, so it is all of them or none.
Thrift ForTurning(const ir::Graph& graph, const Thrift& thrift) {
  Thrift all{.piece_bytes = thrift.piece_bytes};
  bool is_wanted = false;
  for (const ir::Node& node : graph.nodes) {
    if (!IsWideWindow(graph, node)) continue;
    all.source_ops.insert(node.source_op);
    is_wanted |= thrift.source_ops.contains(node.source_op);
  }
  return is_wanted ? all : Thrift{};
}

}  // namespace

StatusOr<ir::Graph> Forms::Fastest(const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(passes::Fastest fastest, FindFastest(imported_, target_, context));
  source_ = std::move(fastest.source);
  thrift_ = std::move(fastest.thrift);
  offers_straight_ = fastest.is_turned || thrift_.keeps_cascades.is_offered;
  thrift_.keeps_cascades.is_wanted = true;
  return std::move(fastest.primitive);
}

StatusOr<ir::Graph> Forms::Restructured(Thrift& thrift, const Context& context) {
  ir::Graph graph = source_;
  constexpr Rule kTurning[] = {TurnWideMaps};
  Thrift turning = ForTurning(graph, thrift);
  has_turned_ = may_turn_ && !turning.source_ops.empty();
  if (has_turned_) MARKEB_RETURN_IF_ERROR(Rewriter::Run(graph, kTurning, target_, context, &turning).status());
  if (!thrift.source_ops.empty()) {
    constexpr Rule kRecomputing[] = {RecomputeAfterReduction};
    MARKEB_RETURN_IF_ERROR(Rewriter::Run(graph, kRecomputing, target_, context, &thrift).status());
    for (const auto split : {SplitAtConcatenations, SplitIntoHeads, SplitIntoBands, SplitFloatIslands}) {
      if (split == SplitIntoHeads && (target_.npu.has.matmul || thrift.last_resort.is_wanted)) continue;
      MARKEB_RETURN_IF_ERROR(context.Progress("rewriting", 0));
      graph = split(graph, thrift);
      // This drops the joined values that nothing reads.
      MARKEB_RETURN_IF_ERROR(Rewriter::Run(graph, {}, target_, context).status());
    }
  }
  return HoistSlices(std::move(graph), thrift, target_, context);
}

void Forms::Accept(const Demand& demand) {
  thrift_.source_ops.insert(demand.source_ops.begin(), demand.source_ops.end());
  thrift_.piece_bytes = std::max(demand.piece_bytes, target::kAlignment);
}

StatusOr<std::optional<ir::Graph>> Forms::Leaner(const Demand& demand, const Context& context) {
  if (demand.is_near_floor && !offers_straight_) return std::nullopt;
  if (!demand.wants_last_resort) {
    StatusOr<std::optional<ir::Graph>> graph = NextForm(demand, context);
    if (!graph.ok() || graph->has_value()) return graph;
  }
  if (!thrift_.last_resort.is_offered || std::exchange(thrift_.last_resort.is_wanted, true)) return std::nullopt;
  Accept(demand);
  MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, Restructured(thrift_, context));
  types_ = TypesOf(graph);
  return OptimizeOrRefuse(std::move(graph), target_, context, thrift_);
}

StatusOr<std::optional<ir::Graph>> Forms::NextForm(const Demand& demand, const Context& context) {
  if (std::exchange(offers_straight_, false)) {
    was_straight_ = true;
    thrift_.declined.clear();
    return OptimizeOrRefuse(source_, target_, context, thrift_);
  }
  const bool has_helped = std::exchange(was_straight_, false) || demand.has_helped;
  // Turning some maps can break a cascade through the others, and hide what the other rules gain.
  if (!has_helped && !has_turned_) return std::nullopt;
  may_turn_ &= has_helped;
  if (types_.empty()) {
    Thrift none;
    MARKEB_ASSIGN_OR_RETURN(const ir::Graph unchanged, Restructured(none, context));
    types_ = TypesOf(unchanged);
  }
  Accept(demand);
  MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, Restructured(thrift_, context));
  const bool has_offer = std::ranges::any_of(
      thrift_.declined, [&](const auto& entry) { return thrift_.Covers(entry.first, entry.second); });
  std::vector<ir::Type> types = TypesOf(graph);
  if (!has_offer && types == types_) return std::nullopt;
  types_ = std::move(types);
  thrift_.declined.clear();
  MARKEB_RETURN_IF_ERROR(WithContext(ir::Verify(graph), "a leaner graph"));
  return OptimizeOrRefuse(std::move(graph), target_, context, thrift_);
}

}  // namespace markeb::passes
