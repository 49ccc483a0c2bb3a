#include "front/together.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string_view>
#include <tuple>

#include "front/choose.h"
#include "front/objective.h"
#include "front/resident.h"
#include "support/text.h"

namespace markeb::front {
namespace {

using Team = std::vector<Offer>;  // One for each model.

// Adds up what a team needs. Weights that two plans cut and encode alike count once.
class TeamScales {
 public:
  model::BoardUse UseOf(const Team& team) {
    model::BoardUse use;
    std::vector<bool> is_stored;
    for (const Offer& offer : team) {
      use.Join(offer.use);
      for (const Offer::Part& part : offer.parts) {
        for (const size_t number : NumbersOf(*part.rung)) {
          is_stored.resize(sizes_.size());
          if (is_stored[number]) use.flash_bytes -= sizes_[number];
          is_stored[number] = true;
        }
      }
    }
    return use;
  }

 private:
  // Of its distinct blobs.
  const std::set<size_t>& NumbersOf(const Rung& rung) {
    const auto [entry, is_new] = numbers_.try_emplace(&rung);
    for (size_t i = 0; is_new && i < rung.draft.plan.blobs.size(); ++i) {
      const Bytes& bytes = rung.draft.plan.blobs[i]->bytes;
      const auto [known, is_first] = contents_.emplace(std::pair(bytes.size(), TextOf(bytes)), sizes_.size());
      if (is_first) sizes_.push_back(std::ssize(bytes));
      entry->second.insert(known->second);
    }
    return entry->second;
  }

  std::map<std::pair<size_t, std::string_view>, size_t> contents_;
  std::vector<int64_t> sizes_;
  std::map<const Rung*, std::set<size_t>> numbers_;
};

class TeamPicker {
 public:
  TeamPicker(std::span<const Contender> contenders, const Request& board)
      : contenders_(contenders),
        board_{.board_sram_bytes = board.board_sram_bytes, .flash_bytes = board.flash_bytes},
        target_(contenders.front().offers->target()) {
    for (const Contender& contender : contenders) {
      alone_.push_back(contender.alone);
      goal_bytes_ = std::max(goal_bytes_, SharedBytes(contender.alone.use));
      Team& allowed = allowed_.emplace_back(1, contender.alone);
      for (const Offer& offer : contender.offers->all()) {
        if (SpareBytes(offer, contender.request, target_) >= 0) allowed.push_back(offer);
      }
    }
  }

  Team Pick() {
    Team best = Within(goal_bytes_, UseOf(alone_).arena_bytes);
    if (!board_.board_sram_bytes && Fits(best)) return best;
    std::set<int64_t> sizes;
    for (const Team& allowed : allowed_) {
      for (const Offer& offer : allowed)
        sizes.insert(std::max(SharedBytes(offer.use), board_.board_sram_bytes ? 0 : goal_bytes_));
    }
    for (const int64_t size : sizes) {
      const Team team = Within(size, INT64_MAX);
      if (!team.empty() && Rank(team) < Rank(best)) best = team;
    }
    return best;
  }

  // All work below the first of the weights, and each model's weights lie above the last one's. The models that wait
  // most for flash go first.
  Status AddResidentWeights(Team& team, const Context& context) {
    const int64_t working_bytes = SharedBytes(UseOf(team));
    std::vector<size_t> order(team.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t m) {
      return static_cast<double>(team[m].cost.cycles) / static_cast<double>(team[m].cost.flash_bytes + 1);
    });
    for (const size_t m : order) {
      if (contenders_[m].request.resident_weights)
        MARKEB_RETURN_IF_ERROR(AddWeightsOf(m, working_bytes, team, context));
    }
    return OkStatus();
  }

 private:
  Status AddWeightsOf(size_t m, int64_t working_bytes, Team& team, const Context& context) {
    const Contender& contender = contenders_[m];
    const int64_t floor_bytes = SharedBytes(UseOf(team));
    const Spare spare = [&](Offer offer) {
      Team other = team;
      other[m] = offer;
      offer.cost.sram_bytes = std::max(offer.cost.sram_bytes, floor_bytes);
      offer.use = UseOf(other);
      return std::min(SpareBytes(offer, contender.request, target_), SpareBytes(offer, board_, target_));
    };
    Team best = team;
    for (const Offer& offer : allowed_[m]) {
      if (SharedBytes(offer.use) > working_bytes) continue;
      MARKEB_ASSIGN_OR_RETURN(const Offer other,
                              WithResidentWeights(*contender.offers, offer, floor_bytes, spare, context));
      Team changed = team;
      changed[m] = other;
      if (spare(other) >= 0 && Price(changed) < Price(best)) best = std::move(changed);
    }
    team = std::move(best);
    return OkStatus();
  }

  model::BoardUse UseOf(const Team& team) { return scales_.UseOf(team); }
  int64_t SharedBytes(const model::BoardUse& use) const {
    return target_.HasFastRegion() ? use.fast_bytes : use.arena_bytes;
  }

  // Plans that share weights are worth a few cycles.
  double Price(const Team& team) {
    int64_t cycles = 0;
    for (const Offer& offer : team) cycles += offer.cost.cycles;
    return PriceOfTime(cycles, UseOf(team).flash_bytes);
  }

  // How far it is over each limit. Then, unless a budget gives the SRAM, what it takes beyond the goals'; then its
  // price.
  std::tuple<int64_t, int64_t, int64_t, double> Rank(const Team& team) {
    const model::BoardUse use = UseOf(team);
    const auto excess = [](int64_t bytes, std::optional<int64_t> limit) {
      return std::max<int64_t>(0, bytes - limit.value_or(bytes));
    };
    return {excess(use.SramBytes(target_), board_.board_sram_bytes), excess(use.flash_bytes, board_.flash_bytes),
            board_.board_sram_bytes ? 0 : excess(SharedBytes(use), goal_bytes_), Price(team)};
  }
  bool Fits(const Team& team) {
    const auto rank = Rank(team);
    return std::get<0>(rank) == 0 && std::get<1>(rank) == 0;
  }

  // The fastest of these sizes, after which one model at a time takes another plan for as long as the team
  // gets better. Empty if some model has no such plan.
  Team Within(int64_t shared_bytes, int64_t arena_bytes) {
    std::vector<Team> fitting = allowed_;
    Team team;
    for (Team& offers : fitting) {
      std::erase_if(offers, [&](const Offer& offer) {
        return SharedBytes(offer.use) > shared_bytes || offer.use.arena_bytes > arena_bytes;
      });
      if (offers.empty()) return {};
      team.push_back(std::ranges::min(offers, {}, [](const Offer& offer) { return offer.cost.cycles; }));
    }
    auto rank = Rank(team);
    for (bool may_gain = true; std::exchange(may_gain, false);) {
      for (size_t m = 0; m < team.size(); ++m) {
        for (const Offer& offer : fitting[m]) {
          const Offer before = std::exchange(team[m], offer);
          const auto other = Rank(team);
          may_gain |= other < rank;
          if (other >= rank) team[m] = before;
          rank = std::min(rank, other);
        }
      }
    }
    return team;
  }

  const std::span<const Contender> contenders_;
  const Request board_;
  const target::Target& target_;
  Team alone_;
  int64_t goal_bytes_ = 0;     // What they would share if each had that.
  std::vector<Team> allowed_;  // For each model, the offers within its own limits.
  TeamScales scales_;
};

}  // namespace

StatusOr<std::vector<Offer>> PickTogether(std::span<const Contender> contenders, const Request& board,
                                          const Context& context) {
  TeamPicker picker(contenders, board);
  Team team = picker.Pick();
  MARKEB_RETURN_IF_ERROR(picker.AddResidentWeights(team, context));
  return team;
}

}  // namespace markeb::front
