#include "schedule/scheduler.h"

#include <algorithm>
#include <map>
#include <utility>

#include "packing/homes.h"
#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/place/bands.h"
#include "schedule/rough_cost.h"
#include "schedule/search/route.h"
#include "schedule/summarise.h"
#include "schedule/tuning.h"
#include "schedule/verify_plan.h"

namespace markeb::schedule {
namespace {

// Whether some large storage has been begun before a kernel near the peak, and is still to be written after it.
bool ConcatenationWaitsAtPeak(const Estimator& form) {
  const Liveness& liveness = form.residence.liveness;
  Time latest_near_peak = kBeforeStart;
  for (Time time = 0; time < liveness.end(); ++time) {
    for (const packing::View& output : liveness.graph.kernels[time].outputs) {
      const Time begun = liveness.Of(output.storage).first_write;
      const bool is_large =
          form.residence.WholeBytes(output.storage) * tuning::kWaitingParts > form.candidates.landmarks.smallest_bytes;
      if (begun != kBeforeStart && begun < latest_near_peak && is_large) return true;
    }
    if (form.candidates.near_peak[time]) latest_near_peak = time;
  }
  return false;
}

// No output format holds more. Refusing early spares the check of the plan, whose time grows with the bytes.
Status CheckSize(const Plan& plan, int64_t arena_base) {
  constexpr int64_t kMostMiB = 256;
  const int64_t bytes = std::max(arena_base + plan.arena_bytes, plan.fast_bytes);
  if (bytes <= kMostMiB << 20) return OkStatus();
  return LimitExceeded("the model needs %d bytes of working memory; the limit is %d MiB", bytes, kMostMiB);
}

int64_t ScoreOf(const Route& route) {
  return route.cycles + route.command_bytes / tuning::kCommandBytesPerCycle +
         route.command_bytes * route.tactic.command_price;
}

// The search prices each group by itself. So it takes a narrower limit to find cascades that only leave room for the
// loads of later groups.
StatusOr<Route> BestRoute(Estimator& estimator, const Order& order, const Context& context) {
  std::optional<Route> best;
  for (const int64_t percent : tuning::kRoutePercent) {
    const int64_t limit_bytes = order.sram_bytes * percent / 100 * order.tactic.maps_percent / 100;
    if (best && limit_bytes < estimator.candidates.landmarks.smallest_bytes) break;
    MARKEB_ASSIGN_OR_RETURN(Route route, FindRoute(estimator, limit_bytes, order.sram_bytes, context, order.tactic));
    if (!best || ScoreOf(route) + ScoreOf(route) / tuning::kNegligibleParts < ScoreOf(*best)) best = std::move(route);
  }
  return *std::move(best);
}

StatusOr<Draft> MakeDraft(const ir::Graph& graph, Arrangement placed, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(Prefetched prefetched, Prefetch(placed, context));
  Plan plan{placed.residence->analysis.graph, placed.buffers, std::move(prefetched.blobs), std::move(prefetched.steps)};
  if (plan.graph->banded) CutIntoBands(placed.residence->analysis, plan);
  Draft draft{&graph, std::move(plan), std::move(placed), std::move(prefetched.loaded)};
  draft.MeasureRegions();
  MARKEB_RETURN_IF_ERROR(CheckSize(draft.plan, /*arena_base=*/0));
  return draft;
}

}  // namespace

void Draft::MeasureRegions() {
  plan.arena_bytes = plan.fast_bytes = 0;
  for (const Buffer& buffer : plan.buffers) {
    if (!buffer.live.empty()) plan.Include(buffer.at.region, buffer.bytes().end);
  }
  for (const LoadedWeights& weights : loaded) plan.Include(arrangement.residence->sram_region(), weights.bytes.end);
}

int64_t Scheduler::Form::FirmwareBytes() const {
  const auto on_cpu =
      std::ranges::count(estimator.residence.graph.kernels, packing::Engine::kCpu, &packing::Kernel::engine);
  return smallest_bytes() + on_cpu * tuning::kCpuOperatorBytes;
}

StatusOr<Estimator> Scheduler::MakeEstimator(Analysis& analysis, int64_t spill_above_bytes, int64_t most_bytes,
                                             const Context& context) {
  const Residence& residence = residences_.emplace_back(analysis, spill_above_bytes);
  MARKEB_ASSIGN_OR_RETURN(Candidates candidates, FindCandidates(residence, most_bytes, context));
  return Estimator(residence, std::move(candidates));
}

StatusOr<Scheduler::Form> Scheduler::MakeForm(const ir::Graph& graph, const packing::Segmentation& cut,
                                              const packing::PackOptions& packing, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(packing::PackedGraph packed, PackByCost(graph, cut, packing, target_, memo_, context));
  MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
  Analysis& analysis = analyses_.emplace_back(std::move(packed), target_, options_, memo_);
  MARKEB_RETURN_IF_ERROR(analysis.costs.MeasureFilters(context));
  MARKEB_ASSIGN_OR_RETURN(Estimator estimator, MakeEstimator(analysis, kUnlimitedBytes, kUnlimitedBytes, context));
  return Form{&graph, packing, std::move(estimator)};
}

StatusOr<std::optional<Peak>> Scheduler::AddGraph(const ir::Graph& graph, const Context& context) {
  MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
  const packing::Segmentation cut = packing::OrderSegments(graph);
  for (const bool copy_distant_pieces : {false, true}) {
    const packing::PackOptions packing{
        options_.chain,           copy_distant_pieces, options_.separate_io_regions, options_.io_regions_may_coincide,
        options_.fixed_addresses, options_.bands};
    MARKEB_ASSIGN_OR_RETURN(Form form, MakeForm(graph, cut, packing, context));
    // Copying a concatenation's early pieces costs cycles, and saves SRAM only.
    const bool may_copy = ConcatenationWaitsAtPeak(form.estimator) && packing::HasDistantPieces(graph, cut);
    const int64_t least_gain = std::max<int64_t>(1, form.smallest_bytes() / tuning::kLeanerParts);
    if (leanest_ == nullptr || (form.smallest_bytes() + least_gain <= leanest_->smallest_bytes() &&
                                form.FirmwareBytes() < leanest_->FirmwareBytes()))
      leanest_ = &forms_.emplace_back(std::move(form));
    if (!may_copy) break;
  }
  if (leanest_->graph != &graph) return std::nullopt;
  const Residence& residence = leanest_->estimator.residence;
  Peak peak{leanest_->smallest_bytes(),
            std::max(residence.SramAcross(0), residence.SramAcross(residence.liveness.end())),
            residence.liveness.end()};
  for (Time time = 0; time < residence.liveness.end(); ++time) {
    if (leanest_->estimator.candidates.near_peak[time]) peak.source_ops.insert(residence.graph.kernels[time].source_op);
  }
  return peak;
}

Status Scheduler::AddUnchainedForm(const Context& context) {
  const auto is_plain = [](const packing::Kernel& kernel) { return kernel.links.empty(); };
  if (std::ranges::all_of(leanest_->estimator.residence.graph.kernels, is_plain)) return OkStatus();
  packing::PackOptions packing = leanest_->packing;
  packing.chain = false;
  MARKEB_ASSIGN_OR_RETURN(Form form,
                          MakeForm(*leanest_->graph, packing::OrderSegments(*leanest_->graph), packing, context));
  forms_.push_back(std::move(form));
  return OkStatus();
}

Landmarks Scheduler::landmarks() const {
  Landmarks marks = forms_.front().estimator.candidates.landmarks;
  marks.smallest_bytes = leanest_->smallest_bytes();
  return marks;
}

std::vector<int64_t> Scheduler::SmallestSizes() const {
  std::vector<int64_t> sizes;
  for (const Form& form : forms_) sizes.push_back(form.smallest_bytes());
  return sizes;
}

Status Scheduler::AddSpillingForms(int64_t sram_bytes, std::deque<Form>& forms, const Context& context) {
  for (const int64_t eighths : tuning::kSpillEighths) {
    const int64_t spill_above_bytes = sram_bytes / 8 * eighths;
    if (landmarks().unstriped_bytes <= spill_above_bytes) break;
    MARKEB_ASSIGN_OR_RETURN(Estimator estimator,
                            MakeEstimator(analyses_.front(), spill_above_bytes, sram_bytes, context));
    work_ += std::ssize(estimator.candidates.all);
    forms.push_back({forms_.front().graph, forms_.front().packing, std::move(estimator)});
    if (spill_above_bytes == 0) break;
  }
  return OkStatus();
}

// Fragmentation can defeat a route that fits on paper, so this tightens it. The result may still be larger.
StatusOr<Arrangement> Scheduler::Place(Form& form, Route route, const Order& order, const Context& context) {
  const Residence& residence = form.estimator.residence;
  const int64_t sram_bytes = order.sram_bytes;
  const int64_t smallest_bytes = leanest_->smallest_bytes();
  // With room to spare or maps to spill, a leaner route costs little. Otherwise only the allocator's search can help.
  const bool tight =
      (sram_bytes <= smallest_bytes + smallest_bytes / tuning::kTightParts || sram_bytes == form.smallest_bytes()) &&
      !residence.spills();
  const memory::Effort effort{.thorough = tight, .restarts = tight};
  MARKEB_ASSIGN_OR_RETURN(Arrangement best, Arrange(residence, route, sram_bytes, effort, context));
  for (const int64_t percent : tuning::kTighteningPercent) {
    // A leaner route would give back the flash that this one saves.
    if (best.capacity_bytes == sram_bytes || order.tactic.command_price > 0) break;
    MARKEB_ASSIGN_OR_RETURN(Route leaner,
                            FindRoute(form.estimator, sram_bytes * percent / 100, sram_bytes, context, order.tactic));
    if (leaner.cycles == std::exchange(route, leaner).cycles) continue;
    work_ += residence.liveness.end();
    MARKEB_ASSIGN_OR_RETURN(Arrangement placed, Arrange(residence, std::move(leaner), sram_bytes, effort, context));
    if (placed.capacity_bytes < best.capacity_bytes) best = std::move(placed);
  }
  return best;
}

StatusOr<std::vector<Draft>> Scheduler::DraftsWithin(const Order& given, const Context& context) {
  std::deque<Form> spilling;
  if (target_.HasFastRegion() && given.may_spill)
    MARKEB_RETURN_IF_ERROR(AddSpillingForms(given.sram_bytes, spilling, context));
  std::vector<Form*> forms;
  for (std::deque<Form>* some : {&forms_, &spilling}) {
    for (Form& form : *some) forms.push_back(&form);
  }
  Order order = given;
  order.sram_bytes = std::max(order.sram_bytes, std::ranges::min(forms, {}, &Form::smallest_bytes)->smallest_bytes());

  std::multimap<int64_t, std::pair<Form*, Route>> offers;  // By their score.
  for (Form* form : forms) {
    if (form->smallest_bytes() > order.sram_bytes) continue;
    MARKEB_ASSIGN_OR_RETURN(Route route, BestRoute(form->estimator, order, context));
    const int64_t score = ScoreOf(route);
    offers.emplace(score, std::pair(form, std::move(route)));
  }

  const int64_t most_score = offers.begin()->first + offers.begin()->first / tuning::kRivalParts;
  std::vector<Draft> drafts;
  bool is_met = false;
  for (auto& [score, offer] : offers) {
    if (drafts.size() > 1 || (is_met && (!order.with_rival || score > most_score))) break;
    auto& [form, route] = offer;
    MARKEB_ASSIGN_OR_RETURN(Arrangement placed, Place(*form, std::move(route), order, context));
    is_met = placed.capacity_bytes == order.sram_bytes || order.tactic.command_price > 0;
    MARKEB_ASSIGN_OR_RETURN(drafts.emplace_back(), MakeDraft(*form->graph, std::move(placed), context));
  }
  return drafts;
}

StatusOr<Plan> Finish(Draft draft, int64_t arena_base, const Context& context) {
  Plan& plan = draft.plan;
  MARKEB_RETURN_IF_ERROR(CheckSize(plan, arena_base));
  MARKEB_RETURN_IF_ERROR(VerifyPlan(plan, context));
  plan.summary = Summarise(*draft.graph, draft.arrangement, plan, draft.loaded, arena_base);
  MARKEB_RETURN_IF_ERROR(context.Progress("check", 1));
  return std::move(plan);
}

}  // namespace markeb::schedule
