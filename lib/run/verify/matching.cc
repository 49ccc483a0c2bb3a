#include "run/verify/matching.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace markeb::run {
namespace {

constexpr size_t kSampleSize = 32;
// A history that the samples of more commands share is too common to tell layers apart.
constexpr uint32_t kMostSharers = 64;

// Different histories that have varied, from all over the tensor.
std::vector<History> SampleOf(std::span<const History> histories) {
  constexpr size_t kMostTries = 64 * kSampleSize;
  constexpr size_t kPrimeStep = 1'000'000'007;
  std::vector<History> sample;
  const auto offer = [&](History history) {
    if (HasVaried(history) && std::count(sample.begin(), sample.end(), history) == 0) sample.push_back(history);
  };
  for (size_t i = 0; i < std::min(histories.size(), kMostTries) && sample.size() < kSampleSize; ++i)
    offer(histories[static_cast<uint64_t>(i) * kPrimeStep % histories.size()]);
  for (size_t i = 0; sample.empty() && i < histories.size(); ++i) offer(histories[i]);
  return sample;
}

// The samples of many tensors, to be looked for in others.
class SampleIndex {
 public:
  explicit SampleIndex(const std::vector<std::vector<History>>& samples) : counts_(Total(samples)) {
    for (const std::vector<History>& sample : samples) {
      for (const History history : sample) counts_.Add(history);
    }
    starts_.resize(counts_.slots() + 1);
    for (size_t slot = 0; slot < counts_.slots(); ++slot) starts_[slot + 1] = starts_[slot] + counts_.count(slot);
    owners_.resize(starts_.back());
    std::vector<uint32_t> next = starts_;
    for (size_t owner = 0; owner < samples.size(); ++owner) {
      for (const History history : samples[owner]) owners_[next[counts_.SlotOf(history)]++] = static_cast<int>(owner);
    }
    last_visit_.assign(counts_.slots(), -1);
  }

  uint32_t Sharers(History history) const { return counts_.count(counts_.SlotOf(history)); }

  // Calls found(owners) for each sampled history in `histories`, once for each number `visit`.
  template <typename Found>
  void Search(std::span<const History> histories, int visit, Found found) {
    for (const History history : histories) {
      if (!HasVaried(history)) continue;
      const size_t slot = counts_.SlotOf(history);
      if (counts_.count(slot) == 0 || std::exchange(last_visit_[slot], visit) == visit) continue;
      found(std::span(owners_).subspan(starts_[slot], counts_.count(slot)));
    }
  }

 private:
  static size_t Total(const std::vector<std::vector<History>>& samples) {
    size_t total = 0;
    for (const std::vector<History>& sample : samples) total += sample.size();
    // Most searches miss, which an emptier table makes quicker.
    return 2 * total;
  }

  HistoryCounts counts_;
  std::vector<uint32_t> starts_;
  std::vector<int> owners_;
  std::vector<int> last_visit_;
};

// One layer's elements, which commands use up as they supply them.
class Demand {
 public:
  explicit Demand(std::span<const History> histories, const std::vector<bool>& dead_channels = {})
      : counts_(histories.size()),
        supplied_(counts_.slots()),
        required_(counts_.slots()),
        missing_(std::ssize(histories)) {
    for (size_t i = 0; i < histories.size(); ++i) {
      const size_t slot = counts_.Add(histories[i]);
      if (!dead_channels.empty() && dead_channels[i % dead_channels.size()]) continue;
      varied_ += required_[slot]++ == 0 && HasVaried(histories[i]);
      ++missing_live_;
    }
  }

  bool Includes(std::span<const History> histories) const {
    return std::all_of(histories.begin(), histories.end(),
                       [&](History history) { return counts_.count(counts_.SlotOf(history)) > 0; });
  }

  struct Supply {
    int64_t fresh = 0;      // Varied histories that no command had supplied yet.
    int64_t needed = 0;     // Varied ones that some element still lacked. In a smooth tensor, many share one.
    int64_t repeated = 0;   // Varied ones beyond what the layer has.
    int64_t constants = 0;  // Constant ones beyond it.
  };

  Supply Take(std::span<const History> histories, bool only_varied = false) {
    Supply supply;
    for (const History history : histories) {
      if (only_varied && !HasVaried(history)) continue;
      const size_t slot = counts_.SlotOf(history);
      if (counts_.count(slot) == 0) continue;
      if (supplied_[slot] == counts_.count(slot)) {
        ++(HasVaried(history) ? supply.repeated : supply.constants);
      } else {
        supply.fresh += HasVaried(history) && supplied_[slot] == 0;
        supply.needed += HasVaried(history);
        missing_live_ -= ++supplied_[slot] <= required_[slot];
        --missing_;
      }
    }
    found_ += supply.fresh;
    return supply;
  }

  int64_t missing() const { return missing_; }
  int64_t missing_live() const { return missing_live_; }
  bool IsMostlyFound() const { return found_ > 0 && 2 * found_ >= varied_; }

 private:
  HistoryCounts counts_;
  std::vector<uint32_t> supplied_;
  std::vector<uint32_t> required_;  // Of each history's elements, those in live channels.
  int64_t missing_;
  int64_t missing_live_ = 0;
  int64_t varied_ = 0;  // Different histories.
  int64_t found_ = 0;
};

bool IsFlat(const Histories& histories) { return !histories.all().empty() && !histories.AnyHasVaried(); }

// How many elements have each history.
using Tally = std::map<History, int64_t>;

Tally TallyOf(const Histories& histories) {
  Tally tally;
  for (const History history : histories.all()) ++tally[history];
  return tally;
}

class Matcher {
 public:
  Matcher(std::span<const model::Layer> layers, std::span<const Histories> results,
          std::span<const std::vector<bool>> dead_channels, std::span<const Written> written)
      : layers_(layers),
        results_(results),
        dead_channels_(dead_channels),
        written_(written),
        matches_(layers.size()),
        candidates_(layers.size()),
        suspects_(layers.size()),
        is_written_whole_(layers.size()),
        is_candidate_(written.size()),
        is_explained_(written.size()) {}

  StatusOr<std::vector<LayerMatch>> Run(const Context& context) {
    std::vector<std::vector<History>> samples;
    for (const Written& command : written_) samples.push_back(SampleOf(command.histories.all()));
    SampleIndex index(samples);
    std::vector<size_t> telling;
    for (const std::vector<History>& sample : samples) {
      telling.push_back(std::count_if(sample.begin(), sample.end(),
                                      [&](History history) { return index.Sharers(history) <= kMostSharers; }));
    }
    for (int layer = 0; layer < std::ssize(layers_); ++layer) {
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", static_cast<double>(layer) / layers_.size()));
      std::map<int, size_t> votes;
      index.Search(results_[layer].all(), layer, [&](std::span<const int> commands) {
        for (size_t i = 0; commands.size() <= kMostSharers && i < commands.size(); ++i) ++votes[commands[i]];
      });
      std::vector<int>& candidates = candidates_[layer];
      for (const auto& [command, count] : votes) {
        if (2 * count >= telling[command]) candidates.push_back(command);
      }
      if (!candidates.empty()) Weigh(layer, candidates);
    }
    bool has_corrupted = false;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      const auto is_unexplained = [&](int command) { return !is_explained_[command]; };
      if (std::ranges::none_of(suspects_[layer], is_unexplained)) continue;
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 1));
      if (!has_corrupted && IsCompletedByStrays(layer)) continue;
      if (!has_corrupted && IsFusedWithReader(layer)) {
        matches_[layer] = {Presence::kAbsent};
        continue;
      }
      matches_[layer].presence = Presence::kCorrupted;
      has_corrupted = true;
    }
    MARKEB_RETURN_IF_ERROR(LookEverywhere(context));
    MARKEB_RETURN_IF_ERROR(ClaimConstants(context));
    FindImpostors(Impostor::kConstant);
    FindImpostors(Impostor::kVaried);
    return std::move(matches_);
  }

 private:
  // A command is suspect if it is the first to supply its part of a layer that stays incomplete, and has values left
  // over. One that is wholly some other layer is cleared later: a fused activation resembles its input.
  void Weigh(int layer, const std::vector<int>& candidates) {
    Demand demand(results_[layer].all(), dead_channels_[layer]);
    std::vector<int> others;
    std::vector<int> suspects;
    std::vector<int> included;
    std::vector<int> unfinished;
    for (const int command : candidates) {
      is_candidate_[command] = true;
      const std::span<const History> histories = written_[command].histories.all();
      const bool is_unfinished =
          written_[command].is_before_table || written_[command].element_bytes > layers_[layer].element_bytes;
      if (!demand.Includes(histories)) {
        (is_unfinished ? unfinished : others).push_back(command);
        continue;
      }
      // Repeated values are a copy, or rows that two stripes both compute.
      const Demand::Supply supply = demand.Take(histories);
      const bool has_gone_flat = supply.fresh > 0 && supply.constants > 0 && supply.repeated == 0;
      (has_gone_flat && !is_unfinished ? suspects : included).push_back(command);
    }
    const auto flat_count = std::ssize(suspects);
    for (const int command : others) {
      const Demand::Supply supply = demand.Take(written_[command].histories.all());
      if (supply.needed > supply.repeated) suspects.push_back(command);
    }
    // Constants of the layer's own have displaced nothing if only dead channels are missing. Foreign values may have.
    if (demand.missing_live() == 0) {
      included.insert(included.end(), suspects.begin(), suspects.begin() + flat_count);
      suspects.erase(suspects.begin(), suspects.begin() + flat_count);
    }
    for (const int command : included) is_explained_[command] = true;
    const bool is_found = demand.IsMostlyFound();
    const bool is_complete = demand.missing() == 0;
    for (const int command : unfinished) demand.Take(written_[command].histories.all());
    LayerMatch& match = matches_[layer];
    match.missing_elements = demand.missing();
    match.has_other_values =
        demand.IsMostlyFound() && demand.missing() > 0 && !(suspects.empty() && unfinished.empty());
    if (!is_found) return;
    match.presence = Presence::kFound;
    if (!is_complete) {
      suspects_[layer] = std::move(suspects);
    } else {
      for (const int command : suspects) is_explained_[command] = true;
    }
  }

  // A pool with a wide stride is computed at every position, so that its commands hold mostly other values.
  bool IsCompletedByStrays(size_t layer) const {
    Demand demand(results_[layer].all());
    for (const int command : candidates_[layer]) demand.Take(written_[command].histories.all());
    for (size_t command = 0; command < written_.size(); ++command) {
      if (is_candidate_[command]) continue;
      const Written& stray = written_[command];
      const bool has_helped = demand.Take(stray.histories.all(), /*only_varied=*/true).fresh > 0;
      // Constants are everywhere, so they count only from the layer's own filter, as on a constant part of its input.
      if (stray.taps > 0 && stray.depth == layers_[layer].depth && (has_helped || !stray.histories.AnyHasVaried()))
        demand.Take(stray.histories.all());
    }
    return demand.missing() == 0;
  }

  std::optional<size_t> OnlyReaderOf(size_t layer) const {
    const auto reads = [&](const model::Layer& reader) { return std::ranges::count(reader.producers, layer) > 0; };
    const std::span<const model::Layer> later = layers_.subspan(layer + 1);
    if (layers_[layer].is_output || std::ranges::count_if(later, reads) != 1) return std::nullopt;
    return layer + 1 + (std::ranges::find_if(later, reads) - later.begin());
  }

  // A clamp may be fused across a slice. Then the command resembles the layer, but has all of a later, smaller one.
  bool IsFusedWithReader(size_t layer) const {
    for (std::optional<size_t> reader = OnlyReaderOf(layer); reader && layers_[*reader].weights == 0;
         reader = OnlyReaderOf(*reader)) {
      if (!results_[*reader].AnyHasVaried() || IsWhollyDead(dead_channels_[*reader])) continue;
      Demand demand(results_[*reader].all(), dead_channels_[*reader]);
      for (const int command : candidates_[layer]) demand.Take(written_[command].histories.all());
      if (demand.missing_live() == 0) return true;
    }
    return false;
  }

  // A command may hold several layers, or values too common to be told apart. Then none is mostly one layer's.
  Status LookEverywhere(const Context& context) {
    std::vector<std::vector<History>> samples(layers_.size());
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (matches_[layer].presence == Presence::kAbsent) samples[layer] = SampleOf(results_[layer].all());
    }
    SampleIndex index(samples);
    std::vector<size_t> found(layers_.size());
    for (const Written& command : written_) {
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 1));
      index.Search(command.histories.all(), 0, [&](std::span<const int> layers) {
        for (const int layer : layers) ++found[layer];
      });
    }
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (found[layer] > 0 && found[layer] == samples[layer].size()) matches_[layer].presence = Presence::kFound;
    }
    return OkStatus();
  }

  // Values that never vary tell no place, but a filter that writes them must still write those of some layer: all of
  // one that no other command has written, or else a part of such a one.
  Status ClaimConstants(const Context& context) {
    std::vector<size_t> flat;
    for (size_t command = 0; command < written_.size(); ++command) {
      if (IsFlat(written_[command].histories)) flat.push_back(command);
    }
    const auto is_filter = [&](size_t command) { return written_[command].taps > 0; };
    if (std::ranges::none_of(flat, is_filter)) return OkStatus();
    // A layer takes a filter before a copy of its result.
    std::stable_partition(flat.begin(), flat.end(), is_filter);
    std::map<Tally, std::vector<size_t>> unclaimed;
    for (const size_t command : flat) unclaimed[TallyOf(written_[command].histories)].push_back(command);
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (!IsFlat(results_[layer])) continue;
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 1));
      std::vector<size_t>& equals = unclaimed[TallyOf(results_[layer])];
      const auto own = std::ranges::find_if(equals, [&](size_t command) { return !SwapsChannels(command, layer); });
      if (own == equals.end()) continue;
      is_written_whole_[layer] = true;
      is_candidate_[*own] = true;
      equals.erase(own);
    }
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      std::erase_if(flat, [&](size_t command) { return !is_filter(command) || is_candidate_[command]; });
      if (flat.empty() || !IsFlat(results_[layer]) || is_written_whole_[layer]) continue;
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing layers", 1));
      const Demand demand(results_[layer].all());
      for (const size_t command : flat) {
        const std::span<const History> histories = written_[command].histories.all();
        is_candidate_[command] = histories.size() != results_[layer].all().size() && demand.Includes(histories);
      }
    }
    return OkStatus();
  }

  // The command has the layer's values. Saturated ones are so few that a wrong filter may have them too, elsewhere.
  bool SwapsChannels(size_t command, size_t layer) const {
    const int64_t depth = layers_[layer].depth;
    return layers_[layer].weights > 0 && written_[command].depth == depth &&
           !std::ranges::equal(written_[command].histories.all().first(depth), results_[layer].all().first(depth));
  }

  void FindImpostors(Impostor kind) {
    std::map<std::pair<int64_t, int64_t>, int64_t> stray_elements;  // By taps and depth.
    for (size_t command = 0; command < written_.size(); ++command) {
      const Written& written = written_[command];
      if (written.taps > 0 && !is_candidate_[command] &&
          written.histories.AnyHasVaried() == (kind == Impostor::kVaried))
        stray_elements[{written.taps, written.depth}] += std::ssize(written.histories.all());
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      const model::Layer& layer = layers_[i];
      if (layer.weights == 0 || matches_[i].presence != Presence::kAbsent || is_written_whole_[i]) continue;
      // What stands in for a layer with no live channel may be any constant part of it.
      if (kind == Impostor::kConstant && IsWhollyDead(dead_channels_[i]) && results_[i].AnyHasVaried()) continue;
      // A command may compute only a slice of the channels.
      int64_t elements = 0;
      for (auto stray = stray_elements.lower_bound({layer.taps, 0});
           stray != stray_elements.upper_bound({layer.taps, layer.depth}); ++stray) {
        elements += stray->second;
      }
      if (2 * elements >= layer.elements) matches_[i].impostor = kind;
    }
  }

  std::span<const model::Layer> layers_;
  std::span<const Histories> results_;
  std::span<const std::vector<bool>> dead_channels_;
  std::span<const Written> written_;
  std::vector<LayerMatch> matches_;
  std::vector<std::vector<int>> candidates_;  // For each layer: the commands that are mostly its own.
  std::vector<std::vector<int>> suspects_;    // Some of those.
  std::vector<bool> is_written_whole_;        // For each layer: it is constant, and one command has just its values.
  std::vector<bool> is_candidate_;            // For each command: mostly some layer's.
  std::vector<bool> is_explained_;            // Nothing but one layer's.
};

}  // namespace

StatusOr<std::vector<LayerMatch>> MatchLayers(std::span<const model::Layer> layers, std::span<const Histories> results,
                                              std::span<const std::vector<bool>> dead_channels,
                                              std::span<const Written> written, const Context& context) {
  return Matcher(layers, results, dead_channels, written).Run(context);
}

}  // namespace markeb::run
