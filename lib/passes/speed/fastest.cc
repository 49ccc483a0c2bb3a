#include "passes/speed/fastest.h"

#include <algorithm>

#include "passes/lean/rules.h"
#include "passes/pipeline.h"
#include "passes/queries.h"
#include "passes/speed/dead_channels.h"
#include "passes/speed/rules.h"
#include "schedule/rough_cost.h"

namespace markeb::passes {
namespace {

// A rewrite is tried if it could spare this share of the weights or of the array's time. It saves compile time.
constexpr double kLeastPromise = 0.01;

// The share of the array's time that could go, were idle lanes all that mattered.
double PromiseOfTurning(const ir::Graph& graph, const Hwc& micro_block) {
  double most = 0;
  for (const Hwc& lanes : {micro_block, Hwc{1, micro_block.h * micro_block.w}}) {
    double straight = 1;
    double turned = 1;
    for (const ir::Node& node : graph.nodes) {
      const Filter* filter = FilterOf(node.op);
      if (filter == nullptr || graph.type(node.results[0]).shape.size() != 4) continue;
      const Dims& shape = graph.type(node.results[0]).shape;
      const auto weights = static_cast<double>(filter->values.size() * (filter->input_depth == 1 ? 8 : 1));
      straight += weights * static_cast<double>(RoundUp(shape[1], lanes.h) * RoundUp(shape[2], lanes.w));
      turned += weights * static_cast<double>(RoundUp(shape[2], lanes.h) * RoundUp(shape[1], lanes.w));
    }
    most = std::max(most, 1 - turned / straight);
  }
  return most;
}

class Search {
 public:
  Search(const target::Target& target, const Context& context) : target_(target), context_(context) {}

  StatusOr<Fastest> Run(const ir::Graph& imported) {
    MARKEB_ASSIGN_OR_RETURN(best_.primitive, OptimizeWith(kSpeedRules, imported, target_, context_, &best_.thrift));
    best_.source = imported;
    // Whole micro-blocks waste no lanes, and whole bricks no bursts.
    for (const int64_t granule : {int64_t{8}, kBrickDepth}) {
      MARKEB_RETURN_IF_ERROR(context_.Progress("rewriting", 0));
      Pruned pruned = RemoveDeadChannels(imported, granule);
      if (pruned.dropped_share < kLeastPromise) break;
      MARKEB_ASSIGN_OR_RETURN(const bool is_cheaper, Offer(pruned.graph));
      if (is_cheaper) best_.source = std::move(pruned.graph);
    }
    if (PromiseOfTurning(best_.source, target_.npu.micro_block) >= kLeastPromise) {
      constexpr Rule kTurning[] = {TurnAllMaps};
      ir::Graph turned = best_.source;
      MARKEB_RETURN_IF_ERROR(Rewriter::Run(turned, kTurning, target_, context_).status());
      MARKEB_ASSIGN_OR_RETURN(best_.is_turned, Offer(turned));
    }
    return std::move(best_);
  }

 private:
  StatusOr<int64_t> PriceOfPrimitive(const StatusOr<ir::Graph>& graph) const {
    const StatusOr<int64_t> price =
        graph.ok() ? schedule::RoughPrice(Partition(*graph), target_, context_) : graph.status();
    return price.status().code() == error::kUnsupported ? INT64_MAX : price;
  }

  // Returns whether it is the best now.
  StatusOr<bool> Offer(const ir::Graph& source) {
    if (!least_) {
      MARKEB_ASSIGN_OR_RETURN(least_, PriceOfPrimitive(best_.primitive));
    }
    Thrift thrift;
    StatusOr<ir::Graph> primitive = OptimizeOrRefuse(source, target_, context_, thrift);
    MARKEB_ASSIGN_OR_RETURN(const int64_t price, PriceOfPrimitive(primitive));
    if (price >= *least_) return false;
    least_ = price;
    best_.primitive = *std::move(primitive);
    best_.thrift = std::move(thrift);
    return true;
  }

  const target::Target& target_;
  const Context& context_;
  Fastest best_;
  std::optional<int64_t> least_;
};

}  // namespace

StatusOr<Fastest> FindFastest(const ir::Graph& imported, const target::Target& target, const Context& context) {
  return Search(target, context).Run(imported);
}

}  // namespace markeb::passes
