#include "front/resident.h"

#include <algorithm>
#include <map>

#include "schedule/resident.h"

namespace markeb::front {
namespace {

using OperatorCycles = std::map<int, int64_t>;

// An operator's heat is the time that it saves when all weights are resident, for each byte of its own.
std::vector<schedule::BlobUser> Hottest(const schedule::Plan& plan, std::vector<schedule::BlobUser> users,
                                        OperatorCycles before, OperatorCycles after, int64_t room_bytes) {
  const auto operator_of = [&](const schedule::BlobUser& user) { return plan.kernel(user.kernel).source_op; };
  const auto bytes_of = [&](const schedule::BlobUser& user) { return std::ssize(plan.blob(user.blob).bytes); };
  std::map<int, int64_t> bytes;
  for (const schedule::BlobUser& user : users) bytes[operator_of(user)] += bytes_of(user);
  std::ranges::stable_sort(users, std::greater(), [&](const schedule::BlobUser& user) {
    const int op = operator_of(user);
    return static_cast<double>(before[op] - after[op]) / static_cast<double>(bytes[op]);
  });
  std::vector<schedule::BlobUser> chosen;
  for (const schedule::BlobUser& user : users) {
    if (bytes_of(user) > room_bytes) continue;
    room_bytes -= bytes_of(user);
    chosen.push_back(user);
  }
  return chosen;
}

}  // namespace

StatusOr<Offer> WithResidentWeights(Offers& offers, const Offer& offer, int64_t floor_bytes, const Spare& spare,
                                    const Context& context) {
  if (offer.parts.empty()) return offer;
  Ladder& ladder = offers.LadderOf(offer);
  const schedule::Draft& draft = offer.parts.front().rung->draft;
  const int64_t own_floor = floor_bytes - (offers.target().HasFastRegion() ? 0 : offer.parts.front().arena_base);
  const auto with = [&](const std::vector<schedule::BlobUser>& resident, OperatorCycles* cycles) -> StatusOr<Offer> {
    MARKEB_ASSIGN_OR_RETURN(Rung rung,
                            ladder.Measure(schedule::WithResidentWeights(draft, resident, own_floor), context, cycles));
    return offers.WithRung(offer, std::move(rung));
  };
  const auto is_better = [&](const Offer& other) {
    return spare(other) >= 0 && (spare(offer) < 0 || other.cost.cycles < offer.cost.cycles);
  };

  const std::vector<schedule::BlobUser> users = schedule::BlobUsers(draft.plan);
  OperatorCycles after;
  MARKEB_ASSIGN_OR_RETURN(const Offer with_all, with(users, &after));
  if (is_better(with_all)) return with_all;
  const int64_t room_bytes = RoundDown(std::max<int64_t>(0, spare(offer)), target::kCacheLineBytes);
  if (room_bytes == 0) return offer;
  OperatorCycles before;
  MARKEB_RETURN_IF_ERROR(ladder.Measure(draft, context, &before).status());
  MARKEB_ASSIGN_OR_RETURN(const Offer with_some, with(Hottest(draft.plan, users, before, after, room_bytes), nullptr));
  return is_better(with_some) ? with_some : offer;
}

}  // namespace markeb::front
