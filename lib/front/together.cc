#include "front/together.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "front/choose.h"
#include "front/resident.h"

namespace markeb::front {
namespace {

using Team = std::vector<Offer>;  // One for each model.

model::BoardUse UseOf(const Team& team) {
  model::BoardUse use;
  for (const Offer& offer : team) use.Join(offer.use);
  return use;
}

class TeamPicker {
 public:
  TeamPicker(std::span<const Contender> contenders, const Request& board)
      : contenders_(contenders), board_(board), target_(contenders.front().offers->target()) {
    for (const Contender& contender : contenders) {
      alone_.push_back(contender.alone);
      Team& allowed = allowed_.emplace_back(1, contender.alone);
      for (const Offer& offer : contender.offers->all()) {
        if (SpareBytes(offer, contender.request, target_) >= 0) allowed.push_back(offer);
      }
    }
  }

  Team Pick() const {
    const model::BoardUse alone = UseOf(alone_);
    std::set<int64_t> sizes = {SharedBytes(alone)};
    for (const Team& allowed : allowed_) {
      // Flash may need more SRAM than the goals would take.
      for (const Offer& offer : allowed) {
        if (board_.board_sram_bytes || (board_.flash_bytes && SharedBytes(offer.use) > SharedBytes(alone)))
          sizes.insert(SharedBytes(offer.use));
      }
    }
    Team best = alone_;
    for (const int64_t size : sizes) {
      const Team team =
          Within(size, board_.board_sram_bytes || size > SharedBytes(alone) ? INT64_MAX : alone.arena_bytes);
      if (!team.empty() && Rank(team) < Rank(best)) best = team;
    }
    return best;
  }

  // Each model's weights lie above all that the others have.
  Status AddResidentWeights(Team& team, const Context& context) const {
    for (size_t m = 0; m < team.size(); ++m) {
      const Contender& contender = contenders_[m];
      if (!contender.request.resident_weights) continue;
      const int64_t floor_bytes = SharedBytes(UseOf(team));
      const Spare spare = [&](Offer offer) {
        Team other = team;
        other[m] = offer;
        offer.cost.sram_bytes = std::max(offer.cost.sram_bytes, floor_bytes);
        offer.use = UseOf(other);
        return std::min(
            SpareBytes(offer, contender.request, target_),
            SpareBytes(offer, {.board_sram_bytes = board_.board_sram_bytes, .flash_bytes = board_.flash_bytes},
                       target_));
      };
      Offer best = team[m];
      for (const Offer& offer : allowed_[m]) {
        if (SharedBytes(offer.use) > floor_bytes) continue;
        MARKEB_ASSIGN_OR_RETURN(const Offer other,
                                WithResidentWeights(*contender.offers, offer, floor_bytes, spare, context));
        if (spare(other) >= 0 && other.cost.cycles < best.cost.cycles) best = other;
      }
      team[m] = best;
    }
    return OkStatus();
  }

 private:
  int64_t SharedBytes(const model::BoardUse& use) const {
    return target_.HasFastRegion() ? use.fast_bytes : use.arena_bytes;
  }

  // How far it is over each limit. Then, unless a budget gives the SRAM, how much of that it takes; then its cycles.
  std::tuple<int64_t, int64_t, int64_t, int64_t> Rank(const Team& team) const {
    const model::BoardUse use = UseOf(team);
    const auto excess = [](int64_t bytes, std::optional<int64_t> limit) {
      return std::max<int64_t>(0, bytes - limit.value_or(bytes));
    };
    int64_t cycles = 0;
    for (const Offer& offer : team) cycles += offer.cost.cycles;
    return {excess(use.SramBytes(target_), board_.board_sram_bytes), excess(use.flash_bytes, board_.flash_bytes),
            board_.board_sram_bytes ? 0 : SharedBytes(use), cycles};
  }

  // The fastest, after which one model at a time takes another plan for as long as that brings the team nearer to the
  // limits. Empty if some model has no plan of that size.
  Team Within(int64_t shared_bytes, int64_t arena_bytes) const {
    std::vector<Team> fitting = allowed_;
    Team team;
    for (Team& offers : fitting) {
      std::erase_if(offers, [&](const Offer& offer) {
        return SharedBytes(offer.use) > shared_bytes || offer.use.arena_bytes > arena_bytes;
      });
      if (offers.empty()) return {};
      team.push_back(std::ranges::min(offers, {}, [](const Offer& offer) { return offer.cost.cycles; }));
    }
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (size_t m = 0; m < team.size(); ++m) {
        for (const Offer& offer : fitting[m]) {
          Team other = team;
          other[m] = offer;
          if (Rank(other) >= Rank(team) || (!board_.board_sram_bytes && std::get<1>(Rank(team)) == 0)) continue;
          team = std::move(other);
          has_changed = true;
        }
      }
    }
    return team;
  }

  const std::span<const Contender> contenders_;
  const Request& board_;
  const target::Target& target_;
  Team alone_;
  std::vector<Team> allowed_;  // For each model, the offers within its own limits.
};

}  // namespace

StatusOr<std::vector<Offer>> PickTogether(std::span<const Contender> contenders, const Request& board,
                                          const Context& context) {
  const TeamPicker picker(contenders, board);
  Team team = picker.Pick();
  MARKEB_RETURN_IF_ERROR(picker.AddResidentWeights(team, context));
  return team;
}

}  // namespace markeb::front
