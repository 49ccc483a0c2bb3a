#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "passes/idioms.h"
#include "passes/ranges.h"
#include "passes/speed/rules.h"
#include "schedule/rough_cost.h"

namespace markeb::passes {
namespace {

struct LessButForScales {
  bool operator()(const std::shared_ptr<const Filter>& a, const std::shared_ptr<const Filter>& b) const {
    const auto fields = [](const Filter& f) { return std::tie(f.output_depth, f.height, f.width, f.biases, f.values); };
    return a != b && fields(*a) < fields(*b);
  }
};

struct Family {
  std::set<Scale> scales;
  std::optional<bool> shares;  // Its first layer decides.
};

Replacement ScaleAfterwards(Rewriter& rewriter, const Draft& draft) {
  const bool fits = draft.As<ir::Conv>() != nullptr && AccumulatorRange(rewriter, draft).Fits(kInt32);
  return fits ? DetachStage(rewriter, draft) : kKeep;
}

bool SharingPays(const Rewriter& rewriter, const Draft& draft, int64_t scale_count) {
  const std::optional<int64_t> detached = PriceOf(rewriter, draft, ScaleAfterwards);
  const std::optional<int64_t> kept = PriceOf(rewriter, draft);
  const int64_t records =
      schedule::ExposedLoadCycles(rewriter.target(), draft.type.shape.back() * target::kScaleRecordBytes);
  return detached && kept && (*detached - *kept) * scale_count < records * (scale_count - 1);
}

}  // namespace

Rewriter::Closure ShareScaleRecords(const ir::Graph& graph) {
  std::map<std::shared_ptr<const Filter>, Family, LessButForScales> families;
  for (const ir::Node& node : graph.nodes) {
    const auto* conv = std::get_if<ir::Conv>(&node.op);
    if (const std::optional<Scale> scale = conv != nullptr ? UniformScale(node.op) : std::nullopt)
      families[conv->filter].scales.insert(*scale);
  }
  std::erase_if(families, [](const auto& entry) { return entry.second.scales.size() < 2; });
  if (families.empty()) return nullptr;
  return [families = std::move(families)](Rewriter& rewriter, const Draft& draft) mutable -> Replacement {
    const auto* conv = draft.As<ir::Conv>();
    const auto entry = conv != nullptr && UniformScale(draft.op) ? families.find(conv->filter) : families.end();
    if (entry == families.end()) return kKeep;
    Family& family = entry->second;
    if (!family.shares) family.shares = SharingPays(rewriter, draft, std::ssize(family.scales));
    if (!*family.shares || rewriter.PrefersLean(draft.type.Elements() * SizeOf(kInt32))) return kKeep;
    return ScaleAfterwards(rewriter, draft);
  };
}

}  // namespace markeb::passes
