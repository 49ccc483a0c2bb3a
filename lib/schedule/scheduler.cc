#include "schedule/scheduler.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <tuple>

#include "packing/homes.h"
#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/search/objective.h"
#include "schedule/search/route.h"
#include "schedule/search/tuning.h"
#include "schedule/summarise.h"
#include "schedule/verify_plan.h"

namespace markeb::schedule {
namespace {

bool IsFaster(int64_t cycles, int64_t than) {
  // SRAM that buys less than a fifth of a percent buys nothing.
  return cycles < than - than / 500;
}

struct Point {
  Estimator* form = nullptr;
  int64_t sram_bytes = 0;
  int64_t cycles = 0;
};

// Below the smallest plan every kernel runs as leanly as it can, which is slow, so that limit is not stepped over.
std::vector<int64_t> LeanerLimits(int64_t goal_bytes, int64_t smallest_bytes) {
  std::vector<int64_t> limits;
  for (const int64_t percent : {97, 94, 88, 70}) {
    const int64_t limit_bytes = goal_bytes * percent / 100;
    if (limit_bytes < smallest_bytes && smallest_bytes < (limits.empty() ? goal_bytes : limits.back()))
      limits.push_back(smallest_bytes);
    if (percent != 94 || limit_bytes >= smallest_bytes) limits.push_back(limit_bytes);
  }
  return limits;
}

bool NeedSameBuffers(const Route& a, const Route& b) {
  const auto needs = [](const Group& group) { return std::tie(group.nest.kernels, group.nest.slide, group.buffers); };
  return std::equal(a.groups.begin(), a.groups.end(), b.groups.begin(), b.groups.end(),
                    [&](const Group& x, const Group& y) { return needs(x) == needs(y); });
}

class Scheduler {
 public:
  Scheduler(const ir::Graph& graph, const target::Target& target, const Options& options, const Context& context)
      : graph_(graph), target_(target), options_(options), context_(context), objective_(target, options) {}

  StatusOr<Plan> Run() {
    MARKEB_RETURN_IF_ERROR(MakeForms());
    MARKEB_RETURN_IF_ERROR(TraceFront());
    MARKEB_ASSIGN_OR_RETURN(Arrangement choice, Choose());
    return Finish(choice);
  }

 private:
  bool IsLarge() const { return analyses_.front().liveness.end() > tuning::kLargeKernelCount; }

  Status AddForm(Analysis& analysis, int64_t spill_above_bytes) {
    const Residence& residence = residences_.emplace_back(analysis, spill_above_bytes);
    // In a shared SRAM, plans over the budget are still needed, to say what would fit.
    MARKEB_ASSIGN_OR_RETURN(
        Candidates candidates,
        FindCandidates(residence, target_.HasFastRegion() ? ceiling_bytes_ : kUnlimitedBytes, context_));
    forms_.emplace_back(residence, std::move(candidates));
    return OkStatus();
  }

  Status MakeForms() {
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
      if (target_.HasFastRegion() && unstriped_bytes > ceiling_bytes_ - ceiling_bytes_ / 8) {
        // Whole maps may just fit, or cascades and overlap may have to make up the difference.
        MARKEB_RETURN_IF_ERROR(AddForm(analysis, ceiling_bytes_ - ceiling_bytes_ / 8));
        if (unstriped_bytes > ceiling_bytes_ * 3 / 2) MARKEB_RETURN_IF_ERROR(AddForm(analysis, ceiling_bytes_ * 3 / 2));
        break;
      }
      // Copying a concatenation's early pieces costs cycles, and saves SRAM only.
      if (!objective_.WantsLessThan(unstriped_bytes) || !packing::HasDistantPieces(graph_, cut)) break;
    }
    return OkStatus();
  }

  // Samples sizes from the smallest plan to one with room for every weight, closely at the start, where it is steep.
  Status TraceFront() {
    Landmarks overall = forms_.front().candidates.landmarks;
    objective_.SetLandmarks(overall);
    for (Estimator& form : forms_) {
      const Landmarks& marks = form.candidates.landmarks;
      const int64_t smallest = marks.smallest_bytes;
      const int64_t largest = marks.roomy_bytes;
      std::vector<int64_t> sizes = objective_.SizesOfInterest(marks);
      sizes.insert(sizes.end(), {smallest, marks.unstriped_bytes, marks.plain_bytes, largest});
      for (int64_t size = smallest + std::max<int64_t>(smallest / 12, 1024); size < largest;) {
        sizes.push_back(RoundUp(size, target::kAlignment));
        size +=
            size < 2 * marks.unstriped_bytes + tuning::kSmallSramBytes ? std::max<int64_t>(size / 5, 2048) : size / 2;
      }
      std::sort(sizes.begin(), sizes.end());
      sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
      for (const int64_t size : sizes) {
        if (target_.HasFastRegion() && size > std::max(ceiling_bytes_, smallest)) break;
        MARKEB_ASSIGN_OR_RETURN(const Route route, FindRoute(form, size, size, context_));
        samples_.push_back({&form, size, route.cycles});
      }
      if (objective_.wants_smallest() || objective_.Allowance() < smallest) continue;
      roomiest_.push_back({&form, std::min(objective_.Allowance(), largest)});
    }
    std::stable_sort(samples_.begin(), samples_.end(), [](const Point& a, const Point& b) {
      return std::pair(a.sram_bytes, a.cycles) < std::pair(b.sram_bytes, b.cycles);
    });
    for (const Point& point : samples_) {
      if (front_.empty() || IsFaster(point.cycles, front_.back().cycles)) front_.push_back(point);
    }
    overall.smallest_bytes = front_.front().sram_bytes;
    overall.unoverlapped_bytes = front_.front().form->candidates.landmarks.unoverlapped_bytes;
    objective_.SetLandmarks(overall);
    return OkStatus();
  }

  // Traces the front again, with the routes that can be allocated in place of those that fit on paper.
  Status ProveFront() {
    front_.clear();
    for (const Point& point : samples_) {
      if (!front_.empty() && !IsFaster(point.cycles, front_.back().cycles)) continue;
      MARKEB_ASSIGN_OR_RETURN(const Arrangement choice, Fit(*point.form, point.sram_bytes));
      const int64_t cycles = choice.route.cycles;
      if (front_.empty() || (choice.capacity_bytes <= point.sram_bytes && IsFaster(cycles, front_.back().cycles)))
        front_.push_back({point.form, point.sram_bytes, cycles});
    }
    return OkStatus();
  }

  StatusOr<Arrangement> Try(const Estimator& form, Route route, int64_t goal_bytes) {
    // With room to spare, a leaner route costs little. Without, only the search can help.
    const int64_t smallest_bytes = form.candidates.landmarks.smallest_bytes;
    const bool tight = goal_bytes <= smallest_bytes + smallest_bytes / 8 && !form.residence.spills();
    // Beside a fast region, moving maps out is almost as fast as the tightest route, and takes far fewer commands.
    const memory::Effort effort{.thorough = tight, .restarts = !target_.HasFastRegion()};
    return Arrange(form.residence, std::move(route), goal_bytes, effort, context_);
  }

  // Fragmentation can defeat a route that fits on paper, so this goes on to leaner ones. The result may still be over.
  StatusOr<Arrangement> Fit(Estimator& form, int64_t goal_bytes) {
    std::optional<Arrangement>& best = fits_[{&form, goal_bytes}];
    if (best) return *best;
    MARKEB_ASSIGN_OR_RETURN(Route tried, FindRoute(form, goal_bytes, goal_bytes, context_));
    const int64_t promised_cycles = tried.cycles;
    MARKEB_ASSIGN_OR_RETURN(best, Try(form, tried, goal_bytes));
    for (const int64_t limit_bytes : LeanerLimits(goal_bytes, form.candidates.landmarks.smallest_bytes)) {
      if (best->capacity_bytes <= goal_bytes) break;
      MARKEB_ASSIGN_OR_RETURN(Route route, FindRoute(form, limit_bytes, goal_bytes, context_));
      if (NeedSameBuffers(route, tried)) continue;
      tried = std::move(route);
      MARKEB_ASSIGN_OR_RETURN(Arrangement choice, Try(form, tried, goal_bytes));
      if (choice.capacity_bytes < best->capacity_bytes) best = std::move(choice);
    }
    front_in_doubt_ |= best->route.cycles > promised_cycles + promised_cycles / 50;
    return *best;
  }

  StatusOr<Arrangement> Smallest() { return Fit(*front_.front().form, front_.front().sram_bytes); }

  // The front's cycles are rough, so its best few points are timed step by step, as is each form's roomiest.
  std::vector<Point> Contenders() const {
    std::vector<Point> points;
    std::copy_if(front_.begin(), front_.end(), std::back_inserter(points),
                 [&](const Point& point) { return point.sram_bytes <= objective_.Allowance(); });
    std::stable_sort(points.begin(), points.end(), [&](const Point& a, const Point& b) {
      return objective_.Price(a.sram_bytes, a.cycles) < objective_.Price(b.sram_bytes, b.cycles);
    });
    points.resize(std::min<size_t>(points.size(), IsLarge() ? 1 : 2));
    for (const Point& point : roomiest_) {
      const auto same = [&](const Point& other) {
        return other.form == point.form && other.sram_bytes == point.sram_bytes;
      };
      if (!IsLarge() && std::none_of(points.begin(), points.end(), same)) points.push_back(point);
    }
    return points;
  }

  StatusOr<double> PriceOf(const Arrangement& choice) {
    MARKEB_ASSIGN_OR_RETURN(const Unrolled unrolled, Unroll(choice, context_));
    MARKEB_ASSIGN_OR_RETURN(const Prefetched prefetched, Prefetch(choice, unrolled, context_));
    int64_t end = choice.sram.end;
    for (const LoadedWeights& loaded : prefetched.loaded) end = std::max(end, loaded.bytes.end);
    // Thin stripes can win a little time with a great deal of flash.
    return objective_.Price(end - choice.sram.begin,
                            prefetched.cycles + choice.route.command_bytes / tuning::kCommandBytesPerCycle);
  }

  StatusOr<Arrangement> Choose() {
    // In a shared SRAM the smallest plan decides what fits, so that an error and the front name the real limit.
    std::optional<Arrangement> smallest;
    if (objective_.wants_smallest() || !target_.HasFastRegion()) {
      MARKEB_ASSIGN_OR_RETURN(smallest, Smallest());
      smallest_bytes_ = smallest->capacity_bytes;
      if (smallest->capacity_bytes > ceiling_bytes_ && !target_.HasFastRegion())
        return OverTheBudget(*std::move(smallest));
    }
    const int64_t most_bytes = objective_.wants_smallest()
                                   ? std::min(ceiling_bytes_, smallest->capacity_bytes + tuning::kKneeBytes)
                                   : ceiling_bytes_;
    // Size stays near the smallest plan, and a fast region can spill, so neither has much to lose to fragmentation.
    if (!objective_.wants_smallest() && !target_.HasFastRegion() && !IsLarge()) {
      for (const Point& point : Contenders()) MARKEB_RETURN_IF_ERROR(Fit(*point.form, point.sram_bytes).status());
      if (front_in_doubt_) MARKEB_RETURN_IF_ERROR(ProveFront());
    }
    std::optional<Arrangement> best;
    double best_price = 0;
    const std::vector<Point> contenders = Contenders();
    for (const Point& point : contenders) {
      MARKEB_ASSIGN_OR_RETURN(Arrangement choice, Fit(*point.form, point.sram_bytes));
      if (choice.capacity_bytes > most_bytes) continue;
      if (contenders.size() == 1) return choice;
      MARKEB_ASSIGN_OR_RETURN(const double price, PriceOf(choice));
      if (best && price >= best_price) continue;
      best = std::move(choice);
      best_price = price;
    }
    if (best) return *std::move(best);
    if (!smallest) {
      MARKEB_ASSIGN_OR_RETURN(smallest, Smallest());
    }
    if (smallest->capacity_bytes <= ceiling_bytes_) return *std::move(smallest);
    return OverTheBudget(*std::move(smallest));
  }

  StatusOr<Arrangement> OverTheBudget(Arrangement smallest) {
    if (target_.HasFastRegion()) {
      // The arena can take any map, so a fast region of any size will do.
      for (const int64_t spill_above : {ceiling_bytes_ / 2, int64_t{0}}) {
        MARKEB_RETURN_IF_ERROR(AddForm(smallest.residence->analysis, spill_above));
        MARKEB_ASSIGN_OR_RETURN(Arrangement choice, Fit(forms_.back(), ceiling_bytes_));
        if (choice.capacity_bytes <= ceiling_bytes_) return choice;
      }
    }
    MARKEB_RETURN_IF_ERROR(objective_.OverTheLimit(smallest.capacity_bytes, DescribePeak(graph_, smallest), context_));
    return smallest;
  }

  StatusOr<Plan> Finish(const Arrangement& choice) {
    MARKEB_ASSIGN_OR_RETURN(Unrolled unrolled, Unroll(choice, context_));
    MARKEB_ASSIGN_OR_RETURN(std::vector<weights::Encoded> encoded, EncodeBlobs(target_.npu, unrolled, context_));
    MARKEB_ASSIGN_OR_RETURN(Prefetched prefetched, Prefetch(choice, unrolled, context_));
    Plan plan{choice.residence->analysis.graph, choice.buffers, std::move(encoded), std::move(prefetched.steps)};
    MARKEB_RETURN_IF_ERROR(VerifyPlan(plan, context_));
    plan.summary = Summarise(graph_, choice, plan, prefetched.loaded);
    MARKEB_RETURN_IF_ERROR(context_.Progress("check", 1));
    std::vector<FrontPoint>& front = plan.summary.front;
    for (const Point& point : front_) {
      // Fragmentation may have ruled out the first points.
      const int64_t sram_bytes = std::max(point.sram_bytes, smallest_bytes_) + objective_.taken_bytes();
      if (front.empty() || sram_bytes > front.back().sram_bytes) front.push_back({sram_bytes, point.cycles});
    }
    return plan;
  }

  const ir::Graph& graph_;
  const target::Target& target_;
  const Options& options_;
  const Context& context_;
  Objective objective_;
  const int64_t ceiling_bytes_ = objective_.limit_bytes();
  int64_t smallest_bytes_ = 0;  // As allocated.
  std::deque<Analysis> analyses_;
  std::deque<Residence> residences_;
  std::deque<Estimator> forms_;
  std::vector<Point> samples_;  // By size.
  std::vector<Point> front_;
  std::vector<Point> roomiest_;  // Of each form, within the allowance.
  std::map<std::pair<const Estimator*, int64_t>, std::optional<Arrangement>> fits_;
  bool front_in_doubt_ = false;  // Fragmentation has cost some point its speed.
};

}  // namespace

StatusOr<Plan> MakePlan(const ir::Graph& graph, const target::Target& target, const Options& options,
                        const Context& context) {
  return Scheduler(graph, target, options, context).Run();
}

}  // namespace markeb::schedule
