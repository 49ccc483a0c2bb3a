#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "passes/idioms.h"
#include "passes/ranges.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

struct LessButForScales {
  bool operator()(const std::shared_ptr<const Filter>& a, const std::shared_ptr<const Filter>& b) const {
    const auto fields = [](const Filter& f) { return std::tie(f.output_depth, f.height, f.width, f.biases, f.values); };
    return a != b && fields(*a) < fields(*b);
  }
};

struct Siblings {
  std::set<Scale> scales;
  std::optional<bool> shares;  // Its first layer decides.
};

Replacement ScaleAfterwards(Rewriter& rewriter, const Draft& draft) {
  const bool fits = draft.As<ir::Conv>() != nullptr && AccumulatorRange(rewriter, draft).Fits(kInt32);
  return fits ? DetachStage(rewriter, draft) : kKeep;
}

bool SharingPays(Rewriter& rewriter, const Draft& draft, int64_t scale_count) {
  const ValueId scaled = ScaleAfterwards(rewriter, draft).value_or(kKeep);
  if (!scaled.valid()) return false;
  const ir::Node scaling = rewriter.NodeOf(scaled);
  const std::optional<int64_t> price = PriceOf(rewriter, {scaling.op, scaling.operands, draft.type});
  // About half of the time that the records take on the bus is waited for.
  const target::Target& target = rewriter.target();
  const auto records = static_cast<int64_t>(static_cast<double>(draft.type.shape.back() * target::kScaleRecordBytes) /
                                            target.memories[target.constant_port].bytes_per_cycle / 2);
  return price && *price * scale_count < records * (scale_count - 1);
}

}  // namespace

Rewriter::Closure ShareScaleRecords(const ir::Graph& graph) {
  std::map<std::shared_ptr<const Filter>, Siblings, LessButForScales> groups;
  for (const ir::Node& node : graph.nodes) {
    const auto* conv = std::get_if<ir::Conv>(&node.op);
    if (const std::optional<Scale> scale = conv != nullptr ? UniformScale(node.op) : std::nullopt)
      groups[conv->filter].scales.insert(*scale);
  }
  std::erase_if(groups, [](const auto& entry) { return entry.second.scales.size() < 2; });
  if (groups.empty()) return nullptr;
  return [groups = std::move(groups)](Rewriter& rewriter, const Draft& draft) mutable -> Replacement {
    const auto* conv = draft.As<ir::Conv>();
    const auto entry = conv != nullptr && UniformScale(draft.op) ? groups.find(conv->filter) : groups.end();
    if (entry == groups.end()) return kKeep;
    Siblings& siblings = entry->second;
    if (!siblings.shares) siblings.shares = SharingPays(rewriter, draft, std::ssize(siblings.scales));
    if (!*siblings.shares || rewriter.PrefersLean(draft.type.Elements() * SizeOf(kInt32))) return kKeep;
    return ScaleAfterwards(rewriter, draft);
  };
}

}  // namespace markeb::passes
