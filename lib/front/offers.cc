#include "front/offers.h"

#include <algorithm>
#include <tuple>

#include "front/objective.h"
#include "schedule/place/bands.h"
#include "schedule/tuning.h"

namespace markeb::front {
namespace {

namespace tuning = schedule::tuning;

// Each subgraph gets the arena above those before it, since one may run in the middle of another. They share the fast
// region, which keeps nothing between streams.
Offer With(Offer offer, size_t subgraph, Rung& rung, int64_t alignment, bool has_fast_region) {
  Cost& cost = offer.cost;
  int64_t& arena_bytes = has_fast_region ? cost.arena_bytes : cost.sram_bytes;
  offer.parts.push_back({subgraph, &rung, RoundUp(arena_bytes, alignment)});
  arena_bytes = offer.parts.back().arena_base + rung.draft.plan.arena_bytes;
  if (has_fast_region) cost.sram_bytes = std::max(cost.sram_bytes, rung.cost.sram_bytes);
  cost.cycles += rung.cost.cycles;
  cost.last_band_cycles += rung.cost.last_band_cycles;
  cost.flash_bytes += rung.cost.flash_bytes;
  return offer;
}

// Drops each offer that one with no more memory and flash all but matches, and thins out the rest if they are many.
// Beside a dedicated SRAM no flash excuses an offer, so that Size's is never beaten in memory and cycles at once.
void Prune(std::vector<Offer>& offers, bool has_fast_region) {
  std::ranges::stable_sort(offers, {}, [](const Offer& offer) {
    return std::tuple(offer.cost.sram_bytes, offer.cost.arena_bytes, offer.cost.cycles);
  });
  for (int64_t parts = tuning::kNegligibleParts; parts > 0; parts /= 2) {
    const auto nearly_within = [&](int64_t a, int64_t b) { return a <= b + b / parts; };
    std::vector<Offer> kept;
    for (Offer& offer : offers) {
      const Cost& own = offer.cost;
      const auto matches = [&](const Offer& other) {
        return other.cost.arena_bytes <= own.arena_bytes && nearly_within(other.cost.cycles, own.cycles) &&
               (has_fast_region || nearly_within(other.cost.flash_bytes,
                                                 own.flash_bytes + own.flash_bytes / tuning::kNegligibleFlashParts));
      };
      if (std::ranges::none_of(kept, matches)) kept.push_back(std::move(offer));
    }
    offers = std::move(kept);
    if (std::ssize(offers) <= tuning::kMostPoints) break;
  }
}

model::Compilation LayOut(const Offer& offer, size_t subgraph_count) {
  model::Compilation compilation;
  compilation.subgraphs.resize(subgraph_count);
  for (const auto& [subgraph, rung, arena_base] : offer.parts)
    compilation.subgraphs[subgraph].emplace(lowering::LayOut(rung->draft.plan, arena_base)).graph = rung->draft.graph;
  return compilation;
}

// Puts short stand-ins in place of the commands and the constants, and returns the bytes that this leaves out. They
// differ from the real ones by whole lines, so a file's padding stays the same, and from each other, so none is shared.
StatusOr<int64_t> AddStandIns(const Offer& offer, std::span<const std::unique_ptr<Ladder>> ladders,
                              model::Compilation& compilation) {
  constexpr int64_t kPeriod = 2 * target::kCacheLineBytes;
  int64_t left_out_bytes = 0;
  uint32_t number = 0;
  const auto stand_in = [&](int64_t size_bytes) {
    Bytes bytes(std::min(size_bytes, kPeriod + size_bytes % kPeriod));
    if (bytes.size() >= sizeof number) Store(bytes.data(), ++number << 16);
    left_out_bytes += size_bytes - std::ssize(bytes);
    return bytes;
  };
  int64_t constant_bytes = 0;
  for (const auto& [subgraph, rung, arena_base] : offer.parts) {
    model::Executable& executable = *compilation.subgraphs[subgraph];
    MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, ladders[subgraph]->StageBytesAt(*rung, arena_base));
    for (size_t i = 0; i < executable.stages.size(); ++i) executable.stages[i].commands = stand_in(sizes[i]);
    executable.loader.commands = stand_in(sizes.back());
    constant_bytes += rung->cost.flash_bytes - rung->command_bytes;
  }
  compilation.constants = stand_in(constant_bytes);
  return left_out_bytes;
}

// Banding is of no use to such plans. If there is no other, the caller will say so.
void DropPlansWithWholeImage(std::vector<Rung>& rungs) {
  const auto is_whole = [](const Rung& rung) { return schedule::HoldsWholeImage(rung.draft.plan); };
  if (!std::ranges::all_of(rungs, is_whole)) std::erase_if(rungs, is_whole);
}

}  // namespace

Offer Offers::WithNoPart() const {
  Offer offer;
  (target_.HasFastRegion() ? offer.cost.arena_bytes : offer.cost.sram_bytes) = lasting_bytes_;
  return offer;
}

// A run-time's own tensors fill the gaps of a plan, so what they add is known only for each plan by itself.
Status Offers::AddRuntime(Offer& offer) const {
  if (!measure_) return OkStatus();
  model::Compilation compilation = LayOut(offer, ladders_.size());
  MARKEB_ASSIGN_OR_RETURN(const int64_t left_out_bytes, AddStandIns(offer, ladders_, compilation));
  MARKEB_ASSIGN_OR_RETURN(const model::Program program, measure_(compilation));
  offer.arena_region_bytes = program.region_bytes[target::kArenaRegion];
  offer.use = program.Use();
  offer.use.flash_bytes += left_out_bytes;
  offer.use.fast_bytes = target_.HasFastRegion() ? target::WholeLines(offer.cost.sram_bytes) : 0;
  if (target_.HasFastRegion()) return OkStatus();
  offer.beside_bytes = program.SramBytes(/*has_fast_region=*/false) - offer.cost.sram_bytes;
  offer.runtime_bytes = program.unplanned_bytes - program.state_bytes;
  return OkStatus();
}

Status Offers::Build(std::vector<std::optional<Subject>> subjects, const Context& context) {
  const bool has_fast_region = target_.HasFastRegion();
  ladders_.clear();
  ladders_.resize(subjects.size());
  std::vector<Offer> offers = {WithNoPart()};
  plain_bytes_ = offers.front().cost.sram_bytes;
  for (size_t s = subjects.size(); s-- > 0;) {
    if (!subjects[s]) continue;
    const int64_t alignment = subjects[s]->options.cpu_tensor_alignment;
    Ladder& ladder =
        *(ladders_[s] = std::make_unique<Ladder>(*std::move(subjects[s]), target_, RoundUp(lasting_bytes_, alignment)));
    MARKEB_RETURN_IF_ERROR(ladder.Build(context));
    DropPlansWithWholeImage(ladder.rungs());
    plain_bytes_ = has_fast_region ? std::max(plain_bytes_, ladder.plain_bytes())
                                   : RoundUp(plain_bytes_, alignment) + ladder.plain_bytes();
    std::vector<Offer> longer;
    for (const Offer& offer : offers) {
      for (Rung& rung : ladder.rungs()) longer.push_back(With(offer, s, rung, alignment, has_fast_region));
    }
    offers = std::move(longer);
    Prune(offers, has_fast_region);
  }
  Status refusal;
  for (Offer& offer : offers) {
    MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 1));
    const Status measured = AddRuntime(offer);
    // A smaller plan may keep within the format's limits.
    if (measured.code() != error::kLimitExceeded) MARKEB_RETURN_IF_ERROR(measured);
    refusal.Update(measured);
    if (measured.ok()) offers_.push_back(std::move(offer));
  }
  return offers_.empty() ? refusal : OkStatus();
}

std::vector<schedule::FrontPoint> Offers::Front() const {
  std::vector<Cost> costs;
  for (const Offer& offer : offers_) costs.emplace_back(offer.cost).sram_bytes = offer.RegionBytes();
  std::vector<schedule::FrontPoint> front = FrontOf(costs);
  for (schedule::FrontPoint& point : front) {
    const Offer& offer = offers_[*Pick(costs, {.budget_bytes = point.sram_bytes}, plain_bytes_)];
    point.total_sram_bytes = offer.use.SramBytes(target_);
    point.flash_bytes = offer.use.flash_bytes;
  }
  return front;
}

StatusOr<Offer> Offers::WithRung(const Offer& offer, Rung rung) {
  const auto [subgraph, old, arena_base] = offer.parts.front();
  Offer other = With(WithNoPart(), subgraph, other_rungs_.emplace_back(std::move(rung)),
                     std::max<int64_t>(arena_base, 1), target_.HasFastRegion());
  MARKEB_RETURN_IF_ERROR(AddRuntime(other));
  return other;
}

StatusOr<Choice> Offers::Take(const Offer& offer, const Context& context) {
  Choice choice{.compilation = LayOut(offer, ladders_.size()), .front = Front()};
  choice.plans.resize(ladders_.size());
  for (const auto& [subgraph, rung, arena_base] : offer.parts) {
    MARKEB_ASSIGN_OR_RETURN(choice.plans[subgraph], schedule::Finish(std::move(rung->draft), arena_base, context));
    ladders_[subgraph]->rungs().clear();
  }
  choice.ladders = std::move(ladders_);
  return choice;
}

}  // namespace markeb::front
