#include "front/choose.h"

#include <algorithm>

#include "front/objective.h"
#include "front/resident.h"
#include "schedule/summarise.h"

namespace markeb::front {
namespace {

std::optional<int64_t> RegionLimit(const Request& request, const target::Target& target) {
  return request.budget_bytes ? request.budget_bytes : target.arena_cache_size;
}

// Whether the user gets the fastest plan that fits, whatever the goal.
bool WantsFastest(const Request& request, const target::Target& target) {
  return request.budget_bytes || request.board_sram_bytes || request.arena_bytes ||
         (request.goal == Goal::kPerformance && target.arena_cache_size);
}

std::string PeakSentence(const Offer& offer) {
  if (offer.parts.empty()) return "";
  const schedule::Draft& largest =
      std::ranges::max(offer.parts, {}, [](const Offer::Part& part) { return part.rung->cost.sram_bytes; }).rung->draft;
  return " The peak is " + schedule::DescribePeak(*largest.graph, largest.arrangement) + ".";
}

Status RegionIsShort(const Offer& smallest, const Request& request, int64_t limit_bytes) {
  const int64_t needed = smallest.RegionBytes();
  const char* origin = request.budget_bytes ? "" : ", the memory mode's arena_cache_size";
  Remedy remedy = {"arena-cache-size", limit_bytes, needed};
  if (smallest.parts.empty()) {
    remedy.cause = safe::StrFormat("no plan fits in %d bytes%s; the smallest needs %d.", limit_bytes, origin, needed);
    return NoPlanFits(remedy, "Raise --arena-cache-size to that");
  }
  remedy.cause = safe::StrFormat("the model needs at least %d bytes of SRAM", needed);
  if (smallest.runtime_bytes > 0)
    safe::StrAppendFormat(&remedy.cause, ", of which %d are CPU operators' tensors that the run-time places",
                          smallest.runtime_bytes);
  safe::StrAppendFormat(&remedy.cause, ", and the budget is %d%s.%s", limit_bytes, origin, PeakSentence(smallest));
  return NoPlanFits(remedy, safe::StrFormat("Raise --arena-cache-size to %d, or make those tensors smaller", needed));
}

Status ArenaIsShort(const Offer& smallest, int64_t limit_bytes) {
  const int64_t needed = smallest.arena_region_bytes;
  return NoPlanFits({"arena-budget", limit_bytes, needed,
                     safe::StrFormat("the arena needs at least %d bytes, and the budget is %d.%s", needed, limit_bytes,
                                     PeakSentence(smallest))},
                    safe::StrFormat("Raise --arena-budget to %d", needed));
}

Status SramIsShort(const Offer& smallest, int64_t limit_bytes, const target::Target& target) {
  const int64_t needed = smallest.use.SramBytes(target);
  return NoPlanFits({"sram-budget", limit_bytes, needed,
                     safe::StrFormat("the firmware needs at least %d bytes of SRAM (%s), and the budget is %d.%s",
                                     needed, smallest.use.DescribeSram(target), limit_bytes, PeakSentence(smallest))},
                    safe::StrFormat("Raise --sram-budget to %d", needed));
}

Status FlashIsShort(const Offer& leanest, const Offers& offers, int64_t limit_bytes) {
  const int64_t needed = leanest.use.flash_bytes;
  std::string advice = safe::StrFormat("Raise --flash-budget to %d", needed);
  int64_t sram_bytes = INT64_MAX;
  for (const Offer& offer : offers.all()) {
    if (offer.use.flash_bytes <= limit_bytes) sram_bytes = std::min(sram_bytes, offer.use.SramBytes(offers.target()));
  }
  if (sram_bytes < INT64_MAX) safe::StrAppendFormat(&advice, ", or allow %d bytes of SRAM in all", sram_bytes);
  return NoPlanFits(
      {"flash-budget", limit_bytes, needed,
       safe::StrFormat("the model needs at least %d bytes of flash, and the budget is %d.", needed, limit_bytes)},
      advice);
}

// Keeps the offers whose `figure` is within the limit. If there is none, it keeps the least or fails.
Status Narrow(std::vector<Offer>& offers, std::optional<int64_t> limit_bytes, auto figure, auto refuse,
              const Request& request, const Context& context) {
  if (!limit_bytes) return OkStatus();
  const Offer least = std::ranges::min(offers, {}, figure);
  const int64_t most_bytes = std::max(*limit_bytes, figure(least));
  std::erase_if(offers, [&](const Offer& offer) { return figure(offer) > most_bytes; });
  if (most_bytes == *limit_bytes) return OkStatus();
  if (!request.allow_over_budget) return refuse(least);
  context.Log(Severity::kWarning, MessageOf(refuse(least)));
  return OkStatus();
}

StatusOr<Offer> AddResidentWeights(Offers& offers, const Offer& picked, const Request& request,
                                   const Context& context) {
  const Spare spare = [&](const Offer& offer) { return SpareBytes(offer, request, offers.target()); };
  Offer best = picked;
  // A leaner plan leaves more room, and a roomy one gives back its buffers.
  for (const Offer& offer : WantsFastest(request, offers.target()) ? offers.all() : std::vector{picked}) {
    MARKEB_ASSIGN_OR_RETURN(const Offer other, WithResidentWeights(offers, offer, 0, spare, context));
    if (spare(other) >= 0 && other.cost.cycles < best.cost.cycles) best = other;
  }
  return best;
}

}  // namespace

int64_t SpareBytes(const Offer& offer, const Request& request, const target::Target& target) {
  constexpr int64_t kAny = schedule::kUnlimitedBytes;
  if (offer.use.flash_bytes > request.flash_bytes.value_or(kAny)) return -1;
  const int64_t in_arena = request.arena_bytes.value_or(kAny) - offer.arena_region_bytes;
  if (in_arena < 0) return -1;
  return std::min({RegionLimit(request, target).value_or(kAny) - offer.RegionBytes(),
                   request.board_sram_bytes.value_or(kAny) - offer.use.SramBytes(target),
                   target.HasFastRegion() ? kAny : in_arena});
}

StatusOr<Offer> PickOffer(const Offers& offers, const Request& request, const Context& context) {
  const target::Target& target = offers.target();
  const std::optional<int64_t> region_limit = RegionLimit(request, target);
  std::vector<Offer> allowed = offers.all();
  MARKEB_RETURN_IF_ERROR(Narrow(
      allowed, region_limit, [](const Offer& offer) { return offer.RegionBytes(); },
      [&](const Offer& least) { return RegionIsShort(least, request, *region_limit); }, request, context));
  MARKEB_RETURN_IF_ERROR(Narrow(
      allowed, request.arena_bytes, [](const Offer& offer) { return offer.arena_region_bytes; },
      [&](const Offer& least) { return ArenaIsShort(least, *request.arena_bytes); }, request, context));
  MARKEB_RETURN_IF_ERROR(Narrow(
      allowed, request.board_sram_bytes, [&](const Offer& offer) { return offer.use.SramBytes(target); },
      [&](const Offer& least) { return SramIsShort(least, *request.board_sram_bytes, target); }, request, context));
  MARKEB_RETURN_IF_ERROR(Narrow(
      allowed, request.flash_bytes, [](const Offer& offer) { return offer.use.flash_bytes; },
      [&](const Offer& least) { return FlashIsShort(least, offers, *request.flash_bytes); }, request, context));

  // The goals weigh the plans alone. Only a limit binds the run-time's part too.
  std::vector<Cost> costs;
  for (const Offer& offer : allowed) costs.emplace_back(offer.cost).sram_bytes += region_limit ? offer.beside_bytes : 0;
  Request wish = {.goal = request.goal};
  if (WantsFastest(request, target)) wish.budget_bytes = schedule::kUnlimitedBytes;
  return allowed[*Pick(costs, wish, offers.plain_bytes())];
}

size_t PickForm(std::span<const Cost> forms, const Request& request, const target::Target& target) {
  Request wish = {.goal = request.goal};
  if (WantsFastest(request, target)) wish.budget_bytes = schedule::kUnlimitedBytes;
  return Pick(forms, wish, std::ranges::max(forms, {}, &Cost::sram_bytes).sram_bytes).value_or(0);
}

StatusOr<Choice> Choose(Offers& offers, const Request& request, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(Offer picked, PickOffer(offers, request, context));
  if (request.resident_weights) {
    MARKEB_ASSIGN_OR_RETURN(picked, AddResidentWeights(offers, picked, request, context));
  }
  MARKEB_ASSIGN_OR_RETURN(Choice choice, offers.Take(picked, context));
  const bool is_free = !WantsFastest(request, offers.target()) && !request.flash_bytes && !request.resident_weights;
  if (request.goal == Goal::kPerformance && is_free)
    choice.worthwhile_budget = WorthwhileBudget(choice.front, picked.cost.cycles);
  return choice;
}

}  // namespace markeb::front
