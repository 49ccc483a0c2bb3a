#include "schedule/scheduler.h"

#include <algorithm>
#include <deque>
#include <set>

#include "packing/homes.h"
#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/place/playback.h"
#include "schedule/search/objective.h"
#include "schedule/search/route.h"
#include "schedule/summarise.h"
#include "schedule/tuning.h"
#include "schedule/verify_plan.h"

namespace markeb::schedule {
namespace {

// One form of the graph in so much SRAM. Placing it corrects both figures.
struct Point {
  Estimator* form = nullptr;
  int64_t sram_bytes = 0;
  int64_t cycles = 0;     // By the search's estimate.
  bool roomiest = false;  // See Objective::Roomiest.
  bool proposed = false;
  std::optional<Arrangement> placed;
};

bool IsFaster(const Point& point, const Point& than) {
  return point.cycles < than.cycles - than.cycles / tuning::kNegligibleParts;
}

// No output format holds more. Refusing here spares the check of the plan, whose time grows with the bytes.
Status CheckWorkingMemory(const Arrangement& placed) {
  constexpr int64_t kMostMiB = 256;
  int64_t bytes = 0;
  for (const Buffer& buffer : placed.buffers) {
    if (buffer.at.region == target::kArenaRegion || buffer.at.region == target::kFastRegion)
      bytes = std::max(bytes, buffer.at.offset + buffer.size_bytes);
  }
  if (bytes <= kMostMiB << 20) return OkStatus();
  return LimitExceeded("the model needs %d bytes of working memory; the limit is %d MiB", bytes, kMostMiB);
}

class Scheduler {
 public:
  Scheduler(const ir::Graph& graph, const target::Target& target, const Options& options, const Context& context)
      : graph_(graph), target_(target), options_(options), context_(context), objective_(target, options) {}

  StatusOr<Plan> Run() {
    MARKEB_RETURN_IF_ERROR(AddForms());
    MARKEB_ASSIGN_OR_RETURN(const Point* best, PlaceSmallest());
    if (best->sram_bytes > objective_.limit_bytes()) {
      MARKEB_RETURN_IF_ERROR(objective_.OverTheLimit(best->sram_bytes, DescribePeak(graph_, *best->placed), context_));
    }
    std::optional<double> best_price;
    int finalists = 0;
    while (Point* point = Propose(finalists < tuning::kFinalists || !best_price)) {
      point->proposed = true;
      MARKEB_RETURN_IF_ERROR(Place(*point));
      if (point->sram_bytes > objective_.Allowance()) continue;
      ++finalists;
      if (!point->roomiest && IsMatched(*point)) continue;
      MARKEB_ASSIGN_OR_RETURN(const double price, PriceOf(*point->placed));
      if (best_price && price >= *best_price) continue;
      best = point;
      best_price = price;
      if (analyses_.front().liveness.end() > tuning::kLargeKernelCount) break;
    }
    return Finish(*best->placed);
  }

 private:
  Status AddForms() {
    MARKEB_RETURN_IF_ERROR(context_.Progress("schedule", 0));
    const packing::Segmentation cut = packing::OrderSegments(graph_);
    for (const bool copy_distant_pieces : {false, true}) {
      const packing::PackOptions pack_options{options_.chain, copy_distant_pieces, options_.separate_io_regions,
                                              options_.io_regions_may_coincide, options_.variable_addresses};
      MARKEB_ASSIGN_OR_RETURN(packing::PackedGraph packed,
                              packing::Pack(graph_, cut, target_.npu, pack_options, context_));
      MARKEB_RETURN_IF_ERROR(context_.Progress("schedule", 0));
      Analysis& analysis = analyses_.emplace_back(std::move(packed), target_, options_);
      MARKEB_RETURN_IF_ERROR(analysis.costs.MeasureFilters(context_));
      MARKEB_RETURN_IF_ERROR(AddForm(analysis, kUnlimitedBytes));
      const int64_t unstriped_bytes = forms_.back().candidates.landmarks.unstriped_bytes;
      for (const int64_t eighths : tuning::kSpillEighths) {
        const int64_t spill_above_bytes = objective_.limit_bytes() / 8 * eighths;
        if (can_spill_ && unstriped_bytes > spill_above_bytes)
          MARKEB_RETURN_IF_ERROR(AddForm(analysis, spill_above_bytes));
      }
      // Copying a concatenation's early pieces costs cycles, and saves SRAM only.
      if (!objective_.WantsLessThan(unstriped_bytes) || !packing::HasDistantPieces(graph_, cut)) break;
    }
    return OkStatus();
  }

  // With its points, from its smallest plan to one with room for every weight.
  Status AddForm(Analysis& analysis, int64_t spill_above_bytes) {
    const Residence& residence = residences_.emplace_back(analysis, spill_above_bytes);
    // Where nothing can spill, plans over the limit are still needed, to say what would fit.
    const int64_t most_bytes = can_spill_ ? objective_.limit_bytes() : kUnlimitedBytes;
    MARKEB_ASSIGN_OR_RETURN(Candidates candidates, FindCandidates(residence, most_bytes, context_));
    Estimator& form = forms_.emplace_back(residence, std::move(candidates));
    const Landmarks& marks = form.candidates.landmarks;
    objective_.Consider(marks);
    std::set<int64_t> sizes;
    for (const int64_t size : objective_.SizesToSample(marks))
      sizes.insert(std::max(marks.smallest_bytes, std::min(size, most_bytes)));
    for (const int64_t size : sizes) {
      MARKEB_ASSIGN_OR_RETURN(const Route route, FindRoute(form, size, size, context_));
      points_.push_back(
          {.form = &form, .sram_bytes = size, .cycles = route.cycles, .roomiest = size == objective_.Roomiest(marks)});
    }
    return OkStatus();
  }

  // The points that no smaller one matches, from the smallest.
  std::vector<Point*> Front() {
    std::vector<Point*> all;
    for (Point& point : points_) all.push_back(&point);
    std::stable_sort(all.begin(), all.end(), [](const Point* a, const Point* b) {
      return std::pair(a->sram_bytes, a->cycles) < std::pair(b->sram_bytes, b->cycles);
    });
    std::vector<Point*> front = {all.front()};
    for (Point* point : all) {
      if (IsFaster(*point, *front.back())) front.push_back(point);
    }
    return front;
  }

  // By a smaller point that has been placed.
  bool IsMatched(const Point& point) const {
    return std::any_of(points_.begin(), points_.end(), [&](const Point& other) {
      return other.placed && other.sram_bytes < point.sram_bytes && !IsFaster(point, other);
    });
  }

  // It decides what fits, so that an error and the front name the real limit.
  StatusOr<const Point*> PlaceSmallest() {
    MARKEB_RETURN_IF_ERROR(PlaceFirstOfFront());
    if (Front().front()->sram_bytes <= objective_.limit_bytes() || !can_spill_) return Front().front();
    // The arena can take any map that is whole.
    MARKEB_RETURN_IF_ERROR(AddForm(analyses_.front(), /*spill_above_bytes=*/0));
    MARKEB_RETURN_IF_ERROR(PlaceFirstOfFront());
    return Front().front();
  }

  // Placing may enlarge a point, so that another comes first, which so far fits only on paper.
  Status PlaceFirstOfFront() {
    while (!Front().front()->placed) MARKEB_RETURN_IF_ERROR(Place(*Front().front()));
    return OkStatus();
  }

  // The objective's favourite on the front, of those not yet proposed. Then each form's roomiest, and then null.
  Point* Propose(bool from_front) {
    const auto is_open = [&](const Point& point) {
      return !point.proposed && point.sram_bytes <= objective_.Allowance();
    };
    const auto price = [&](const Point* point) { return objective_.Price(point->sram_bytes, point->cycles); };
    Point* next = nullptr;
    for (Point* point : Front()) {
      if (from_front && is_open(*point) && (next == nullptr || price(point) < price(next))) next = point;
    }
    for (Point& point : points_) {
      if (next == nullptr && point.roomiest && is_open(point)) next = &point;
    }
    return next;
  }

  // Fragmentation can defeat a route that fits on paper, so this tightens it. The result may still be larger.
  Status Place(Point& point) {
    if (point.placed) return OkStatus();
    const Residence& residence = point.form->residence;
    const int64_t smallest_bytes = point.form->candidates.landmarks.smallest_bytes;
    // With room to spare or maps to spill, a leaner route costs little. Otherwise only the allocator's search can help.
    const bool tight = point.sram_bytes <= smallest_bytes + smallest_bytes / tuning::kTightParts && !residence.spills();
    const memory::Effort effort{.thorough = tight, .restarts = !can_spill_};
    for (const int64_t percent : tuning::kTighteningPercent) {
      MARKEB_ASSIGN_OR_RETURN(Route route,
                              FindRoute(*point.form, point.sram_bytes * percent / 100, point.sram_bytes, context_));
      MARKEB_ASSIGN_OR_RETURN(Arrangement placed,
                              Arrange(residence, std::move(route), point.sram_bytes, effort, context_));
      if (!point.placed || placed.capacity_bytes < point.placed->capacity_bytes) point.placed = std::move(placed);
      if (point.placed->capacity_bytes == point.sram_bytes) break;
    }
    point.sram_bytes = point.placed->capacity_bytes;
    point.cycles = point.placed->route.cycles;
    return OkStatus();
  }

  StatusOr<double> PriceOf(const Arrangement& placed) {
    MARKEB_ASSIGN_OR_RETURN(const Unrolled unrolled, Unroll(placed, context_));
    MARKEB_ASSIGN_OR_RETURN(const Prefetched prefetched, Prefetch(placed, unrolled, context_));
    int64_t end = placed.sram.end;
    for (const LoadedWeights& loaded : prefetched.loaded) end = std::max(end, loaded.bytes.end);
    // Thin stripes can win a little time with a great deal of flash.
    const int64_t flash_price = placed.route.command_bytes / tuning::kCommandBytesPerCycle;
    return objective_.Price(end - placed.sram.begin, PlayBack(target_, unrolled, prefetched) + flash_price);
  }

  StatusOr<Plan> Finish(const Arrangement& placed) {
    MARKEB_RETURN_IF_ERROR(CheckWorkingMemory(placed));
    MARKEB_ASSIGN_OR_RETURN(Unrolled unrolled, Unroll(placed, context_));
    MARKEB_ASSIGN_OR_RETURN(std::vector<weights::Encoded> encoded, EncodeBlobs(target_.npu, unrolled, context_));
    MARKEB_ASSIGN_OR_RETURN(Prefetched prefetched, Prefetch(placed, unrolled, context_));
    Plan plan{placed.residence->analysis.graph, placed.buffers, std::move(encoded), std::move(prefetched.steps)};
    MARKEB_RETURN_IF_ERROR(VerifyPlan(plan, context_));
    plan.summary = Summarise(graph_, placed, plan, prefetched.loaded);
    plan.summary.cycles = placed.route.cycles;
    MARKEB_RETURN_IF_ERROR(context_.Progress("check", 1));
    for (const Point* point : Front())
      plan.summary.front.push_back({point->sram_bytes + objective_.taken_bytes(), point->cycles});
    return plan;
  }

  const ir::Graph& graph_;
  const target::Target& target_;
  const Options& options_;
  const Context& context_;
  const bool can_spill_ = target_.HasFastRegion();
  Objective objective_;
  // Each refers to those before it, so none may move.
  std::deque<Analysis> analyses_;
  std::deque<Residence> residences_;
  std::deque<Estimator> forms_;
  std::deque<Point> points_;
};

}  // namespace

StatusOr<Plan> MakePlan(const ir::Graph& graph, const target::Target& target, const Options& options,
                        const Context& context) {
  return Scheduler(graph, target, options, context).Run();
}

}  // namespace markeb::schedule
