#include "driver/verify/tables.h"

#include <algorithm>
#include <optional>

#include "sim/operation.h"

namespace markeb::driver {
namespace {

// Further tables are checked only where inputs select them.
constexpr int64_t kMostEntries = int64_t{32} << 20;
constexpr size_t kNarrowEntries = 256;

// For how many arguments they differ, if that is for one in 64 at most.
std::optional<int64_t> FewDifferences(const Curve& a, const Curve& b) {
  if (a.size() != b.size()) return std::nullopt;
  int64_t differences = 0;
  int64_t shared_steps = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    differences += a[i] != b[i];
    shared_steps += i > 0 && a[i] == b[i] && a[i - 1] == b[i - 1] && a[i] != a[i - 1];
    if (64 * differences > std::ssize(a)) return std::nullopt;
  }
  // Flat functions resemble each other by chance.
  return 2 * differences <= shared_steps ? std::optional(differences) : std::nullopt;
}

}  // namespace

void Tables::Add(const sim::Computed& computed) {
  if (computed.table.empty() || entries_ > kMostEntries) return;
  const sim::Activation& activation = computed.kernel.activation;
  Bytes content(computed.table.begin(), computed.table.end());
  if (!seen_.emplace(activation.lookup, activation.index_type, activation.entry_type, std::move(content)).second)
    return;
  entries_ += std::ssize(curves_.emplace_back(sim::Tabulate(activation, computed.table)));
}

StatusOr<std::map<int, int64_t>> Tables::NearMisses(const Session& source, const Context& context) const {
  std::map<int, int64_t> misses;
  if (curves_.empty()) return misses;
  std::vector<std::optional<std::pair<int64_t, int>>> nearest(curves_.size());  // Differences, and the layer.
  const auto compare = [&](int layer, const Curve& curve) {
    for (size_t i = 0; i < curves_.size(); ++i) {
      if (nearest[i] && nearest[i]->first == 0) continue;
      const std::optional<int64_t> differences = FewDifferences(curves_[i], curve);
      if (differences && (!nearest[i] || *differences < nearest[i]->first)) nearest[i] = {*differences, layer};
    }
  };
  const bool wide = std::ranges::any_of(curves_, [](const Curve& curve) { return curve.size() > kNarrowEntries; });
  MARKEB_RETURN_IF_ERROR(source.VisitCurves(wide, compare, context));
  for (const auto& match : nearest) {
    if (match && match->first > 0) misses[match->second] += match->first;
  }
  return misses;
}

}  // namespace markeb::driver
