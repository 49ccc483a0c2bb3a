#include "run/verify/tables.h"

#include <algorithm>
#include <utility>

#include "sim/operation.h"

namespace markeb::run {
namespace {

// Further tables are checked only where inputs select them.
constexpr int64_t kMostEntries = int64_t{32} << 20;
constexpr size_t kNarrowEntries = 256;
// Two functions that rise or fall together less often may do so by chance.
constexpr int64_t kTellingSteps = 8;

}  // namespace

std::optional<size_t> Tables::Add(const sim::Computed& computed) {
  if (computed.table.empty() || entries_ > kMostEntries) return std::nullopt;
  const sim::Activation& activation = computed.kernel.activation;
  const int64_t clamp_min = activation.clamps ? activation.min : INT32_MIN;
  const int64_t clamp_max = activation.clamps ? activation.max : INT32_MAX;
  const auto [entry, is_new] =
      numbers_.try_emplace({activation.lookup, activation.index_type, activation.entry_type, clamp_min, clamp_max,
                            Bytes(computed.table.begin(), computed.table.end())},
                           tables_.size());
  if (is_new) {
    Table& table = tables_.emplace_back();
    table.results = sim::Tabulate(activation, computed.table);
    table.lowest_argument = MinOf(activation.index_type);
    table.is_tanh_or_sigmoid = activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid;
    table.clamp_min = clamp_min;
    table.clamp_max = clamp_max;
    table.is_selected.resize(table.results.size());
    entries_ += std::ssize(table.results);
  }
  return entry->second;
}

void Tables::Select(size_t number, std::span<const int64_t> arguments) {
  Table& table = tables_[number];
  for (const int64_t argument : arguments) {
    const auto entry = static_cast<uint64_t>(argument - table.lowest_argument);
    if (entry < table.is_selected.size()) table.is_selected[entry] = true;
  }
}

// A table stands for a function if it has it in every entry that was selected, or in 63 of 64 entries.
std::optional<int64_t> Tables::Table::DifferencesFrom(const model::Curve& function) const {
  if (results.size() != function.size()) return std::nullopt;
  const auto clamped = [&](int64_t value) { return std::min(std::max(value, clamp_min), clamp_max); };
  int64_t differences = 0;
  int64_t shared_steps = 0;
  bool agrees_where_selected = true;
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_tanh_or_sigmoid) {
      differences += clamped(results[i]) != clamped(function[i]);
      continue;
    }
    const int64_t argument = lowest_argument + static_cast<int64_t>(i);
    if (argument != clamped(argument)) continue;
    const bool agrees = results[i] == function[i];
    differences += !agrees;
    shared_steps += agrees && i > 0 && results[i - 1] == function[i - 1] && results[i] != results[i - 1];
    agrees_where_selected &= agrees || !is_selected[i];
  }
  const bool is_near = 64 * differences <= std::ssize(results) && 2 * differences <= shared_steps;
  const bool is_same = is_tanh_or_sigmoid || is_near || (agrees_where_selected && shared_steps >= kTellingSteps);
  return is_same ? std::optional(differences) : std::nullopt;
}

StatusOr<std::map<int, int64_t>> Tables::Mismatches(const model::Session& source, const Context& context) const {
  std::map<int, int64_t> mismatches;
  if (tables_.empty()) return mismatches;
  std::vector<std::optional<std::pair<int64_t, int>>> nearest(tables_.size());  // Differences, and the layer.
  const auto compare = [&](int layer, const model::Curve& function) {
    for (size_t i = 0; i < tables_.size(); ++i) {
      if (nearest[i] && nearest[i]->first == 0) continue;
      const std::optional<int64_t> differences = tables_[i].DifferencesFrom(function);
      if (differences && (!nearest[i] || *differences < nearest[i]->first)) nearest[i] = {*differences, layer};
    }
  };
  const auto is_wide = [](const Table& table) { return table.results.size() > kNarrowEntries; };
  MARKEB_RETURN_IF_ERROR(source.VisitCurves(std::ranges::any_of(tables_, is_wide), compare, context));
  for (const auto& match : nearest) {
    if (match && match->first > 0) mismatches[match->second] += match->first;
  }
  return mismatches;
}

}  // namespace markeb::run
