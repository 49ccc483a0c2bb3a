#include "schedule/scheduler.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>

#include "packing/homes.h"
#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/summarise.h"
#include "schedule/verify_plan.h"

namespace markeb::schedule {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max() / 16;

// Size may spend this much over the smallest plan, and spends all of it to halve the cycles.
constexpr int64_t kKneeBytes = 4096;
// Without a budget, Performance stays within the SRAM of plain execution. Of that, it gives back any part that buys
// less than this share of the cycles for all of it.
constexpr double kSramPrice = 0.06;
constexpr double kBudgetedSramPrice = 0.003;
// Below this size SRAM is not worth haggling over.
constexpr int64_t kSmallSramBytes = 16384;

// Above this, only the likeliest plan is made.
constexpr int kLargeKernelCount = 2000;

bool IsFaster(int64_t cycles, int64_t than) {
  // SRAM that buys less than a fifth of a percent buys nothing.
  return cycles < than - than / 500;
}

struct Point {
  Planner* planner = nullptr;
  int64_t sram_bytes = 0;
  int64_t cycles = 0;
};

struct Choice {
  Planner* planner = nullptr;
  Arrangement arrangement;
  int64_t capacity_bytes = 0;  // What the prefetcher may fill.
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
  const auto needs = [](const Group& group) {
    return std::tie(group.candidate.last, group.candidate.trial, group.cost.buffer_bytes, group.cost.buffer_count);
  };
  return std::equal(a.groups.begin(), a.groups.end(), b.groups.begin(), b.groups.end(),
                    [&](const Group& x, const Group& y) { return needs(x) == needs(y); });
}

class Scheduler {
 public:
  Scheduler(const ir::Graph& graph, const target::Target& target, const Options& options, const Context& context)
      : graph_(graph), target_(target), options_(options), context_(context) {
    // Other subgraphs have the bottom of the arena.
    base_bytes_ = target.HasFastRegion() ? 0 : options.arena_base;
    taken_bytes_ = target.HasFastRegion() ? 0 : options.arena_base + options.beside_arena_bytes;
    if (options.budget_bytes) ceiling_bytes_ = *options.budget_bytes - taken_bytes_;
    if (target.HasFastRegion() && !options.budget_bytes) ceiling_bytes_ = target.arena_cache_size.value_or(kUnlimited);
    ceiling_bytes_ = RoundDown(std::min(ceiling_bytes_, kUnlimited), target::kAlignment);
  }

  StatusOr<Plan> Run() {
    MARKEB_RETURN_IF_ERROR(MakePlanners());
    MARKEB_RETURN_IF_ERROR(TraceFront());
    MARKEB_ASSIGN_OR_RETURN(Choice choice, Choose());
    return Finish(choice);
  }

 private:
  // By a budget, or by an SRAM of the NPU's own. Either is there to be used.
  bool Bounded() const { return ceiling_bytes_ < kUnlimited / 2; }
  bool IsLarge() const { return planners_.front()->setting.kernel_count() > kLargeKernelCount; }
  bool WantsSmallest() const { return options_.goal == Goal::kSize && !options_.budget_bytes; }

  Status AddPlanner(const std::shared_ptr<Packing>& packing, int64_t spill_above) {
    planners_.push_back(std::make_unique<Planner>(packing, target_, options_, spill_above));
    // In a shared SRAM, plans over the budget are still needed, to say what would fit.
    return planners_.back()->Prepare(target_.HasFastRegion() ? ceiling_bytes_ : kUnlimited, context_);
  }

  Status MakePlanners() {
    MARKEB_RETURN_IF_ERROR(context_.Progress("schedule", 0));
    const packing::Segmentation cut = packing::OrderSegments(graph_);
    for (const bool copy_distant_pieces : {false, true}) {
      const packing::PackOptions pack_options{options_.chain, copy_distant_pieces, options_.separate_io_regions,
                                              options_.io_regions_may_coincide, options_.variable_addresses};
      MARKEB_ASSIGN_OR_RETURN(packing::PackedGraph packed,
                              packing::Pack(graph_, cut, target_.npu, pack_options, context_));
      MARKEB_RETURN_IF_ERROR(context_.Progress("schedule", 0));
      const auto packing = std::make_shared<Packing>(std::move(packed), target_, options_);
      MARKEB_RETURN_IF_ERROR(packing->costs.MeasureFilters(context_));
      MARKEB_RETURN_IF_ERROR(AddPlanner(packing, kUnlimited));
      const int64_t unstriped_bytes = planners_.back()->candidates.unstriped_bytes;
      if (target_.HasFastRegion() && unstriped_bytes > ceiling_bytes_ - ceiling_bytes_ / 8) {
        // Whole maps may just fit, or cascades and overlap may have to make up the difference.
        MARKEB_RETURN_IF_ERROR(AddPlanner(packing, ceiling_bytes_ - ceiling_bytes_ / 8));
        if (unstriped_bytes > ceiling_bytes_ * 3 / 2)
          MARKEB_RETURN_IF_ERROR(AddPlanner(packing, ceiling_bytes_ * 3 / 2));
        break;
      }
      // Copying a concatenation's early pieces costs cycles, and saves SRAM only.
      const bool tight = WantsSmallest() || unstriped_bytes > ceiling_bytes_;
      if (!tight || !packing::HasDistantPieces(graph_, cut)) break;
    }
    return OkStatus();
  }

  Status AddPoint(Planner& planner, int64_t sram_bytes) {
    MARKEB_ASSIGN_OR_RETURN(const Route route, planner.RouteWithin(sram_bytes, sram_bytes, context_));
    samples_.push_back({&planner, sram_bytes, route.cycles});
    return OkStatus();
  }

  // Samples sizes from the smallest plan to one with room for every weight, closely at the start, where it is steep.
  Status TraceFront() {
    for (const auto& planner : planners_) {
      const int64_t smallest = planner->candidates.smallest_bytes;
      int64_t weight_bytes = 0;
      for (const FilterInfo& info : planner->packing->costs.filters()) {
        weight_bytes += static_cast<int64_t>(info.filter->values.size()) * 5 / 4 + 16 * info.filter->output_depth + 128;
      }
      const int64_t largest = RoundUp(planner->candidates.unstriped_bytes + weight_bytes, target::kAlignment);
      std::vector<int64_t> sizes = {smallest, planner->candidates.unstriped_bytes, planner->candidates.plain_bytes,
                                    largest};
      if (ceiling_bytes_ >= smallest) sizes.push_back(std::min(ceiling_bytes_, largest));
      if (WantsSmallest())
        sizes.insert(sizes.end(), {smallest + kKneeBytes / 8, smallest + kKneeBytes / 4, smallest + kKneeBytes / 2,
                                   smallest + kKneeBytes * 3 / 4, smallest + kKneeBytes,
                                   std::min(smallest + kKneeBytes, planner->candidates.unoverlapped_bytes)});
      for (int64_t size = smallest + std::max<int64_t>(smallest / 12, 1024); size < largest;) {
        sizes.push_back(RoundUp(size, target::kAlignment));
        size += size < 2 * planner->candidates.unstriped_bytes + kSmallSramBytes ? std::max<int64_t>(size / 5, 2048)
                                                                                 : size / 2;
      }
      std::sort(sizes.begin(), sizes.end());
      sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
      for (const int64_t size : sizes) {
        if (target_.HasFastRegion() && size > std::max(ceiling_bytes_, smallest)) break;
        MARKEB_RETURN_IF_ERROR(AddPoint(*planner, size));
      }
      if (WantsSmallest() || Allowance() < smallest) continue;
      roomiest_.push_back({planner.get(), std::min(Allowance(), largest)});
    }
    std::stable_sort(samples_.begin(), samples_.end(), [](const Point& a, const Point& b) {
      return std::pair(a.sram_bytes, a.cycles) < std::pair(b.sram_bytes, b.cycles);
    });
    for (const Point& point : samples_) {
      if (front_.empty() || IsFaster(point.cycles, front_.back().cycles)) front_.push_back(point);
    }
    return OkStatus();
  }

  // Traces the front again, with the routes that can be allocated in place of those that fit on paper.
  Status ProveFront() {
    front_.clear();
    for (const Point& point : samples_) {
      if (!front_.empty() && !IsFaster(point.cycles, front_.back().cycles)) continue;
      MARKEB_ASSIGN_OR_RETURN(const Choice choice, Fit(*point.planner, point.sram_bytes));
      const int64_t cycles = choice.arrangement.route.cycles;
      if (front_.empty() || (choice.capacity_bytes <= point.sram_bytes && IsFaster(cycles, front_.back().cycles)))
        front_.push_back({point.planner, point.sram_bytes, cycles});
    }
    return OkStatus();
  }

  StatusOr<Choice> Try(Planner& planner, Route route, int64_t goal_bytes) {
    MARKEB_ASSIGN_OR_RETURN(Arrangement arrangement, Arrange(planner.setting, planner.candidates, planner.packing->maps,
                                                             std::move(route), goal_bytes, context_));
    const int64_t capacity_bytes = std::max(goal_bytes, arrangement.sram_bytes);
    return Choice{&planner, std::move(arrangement), capacity_bytes};
  }

  // Fragmentation can defeat a route that fits on paper, so this goes on to leaner ones. The result may still be over.
  StatusOr<Choice> Fit(Planner& planner, int64_t goal_bytes) {
    std::optional<Choice>& best = fits_[{&planner, goal_bytes}];
    if (best) return *best;
    MARKEB_ASSIGN_OR_RETURN(Route tried, planner.RouteWithin(goal_bytes, goal_bytes, context_));
    const int64_t promised_cycles = tried.cycles;
    MARKEB_ASSIGN_OR_RETURN(best, Try(planner, tried, goal_bytes));
    for (const int64_t limit_bytes : LeanerLimits(goal_bytes, planner.candidates.smallest_bytes)) {
      if (best->capacity_bytes <= goal_bytes) break;
      MARKEB_ASSIGN_OR_RETURN(Route route, planner.RouteWithin(limit_bytes, goal_bytes, context_));
      if (NeedSameBuffers(route, tried)) continue;
      tried = std::move(route);
      MARKEB_ASSIGN_OR_RETURN(Choice choice, Try(planner, tried, goal_bytes));
      if (choice.capacity_bytes < best->capacity_bytes) best = std::move(choice);
    }
    front_in_doubt_ |= best->arrangement.route.cycles > promised_cycles + promised_cycles / 50;
    return *best;
  }

  StatusOr<Choice> Smallest() { return Fit(*front_.front().planner, front_.front().sram_bytes); }

  // The most SRAM that the goal may spend.
  int64_t Allowance() const {
    if (WantsSmallest()) return std::min(ceiling_bytes_, front_.front().sram_bytes + kKneeBytes);
    return Bounded() ? ceiling_bytes_ : std::max(planners_.front()->candidates.plain_bytes, kSmallSramBytes);
  }

  // What the goal minimises.
  double Price(int64_t sram_bytes, int64_t cycles) const {
    double share = static_cast<double>(sram_bytes) / static_cast<double>(std::max<int64_t>(1, Allowance()));
    if (WantsSmallest()) {
      // The same bytes count for less beside a large arena. Past what overlap has saved, only halving the cycles pays.
      const int64_t smallest = front_.front().sram_bytes;
      share = static_cast<double>(sram_bytes - smallest) / static_cast<double>(std::max(smallest / 2, 2 * kKneeBytes));
      if (sram_bytes > front_.front().planner->candidates.unoverlapped_bytes) share += 1;
    } else {
      share *= Bounded() ? kBudgetedSramPrice : kSramPrice;
    }
    return static_cast<double>(cycles) * (1 + share);
  }

  // The front's cycles are rough, so its best few points are timed step by step, as is each planner's roomiest.
  std::vector<Point> Contenders() const {
    std::vector<Point> points;
    std::copy_if(front_.begin(), front_.end(), std::back_inserter(points),
                 [&](const Point& point) { return point.sram_bytes <= Allowance(); });
    std::stable_sort(points.begin(), points.end(), [&](const Point& a, const Point& b) {
      return Price(a.sram_bytes, a.cycles) < Price(b.sram_bytes, b.cycles);
    });
    points.resize(std::min<size_t>(points.size(), IsLarge() ? 1 : 2));
    for (const Point& point : roomiest_) {
      const auto same = [&](const Point& other) {
        return other.planner == point.planner && other.sram_bytes == point.sram_bytes;
      };
      if (!IsLarge() && std::none_of(points.begin(), points.end(), same)) points.push_back(point);
    }
    return points;
  }

  StatusOr<double> PriceOf(Choice& choice) {
    MARKEB_ASSIGN_OR_RETURN(const Unrolled unrolled,
                            Unroll(*choice.planner, choice.arrangement, choice.capacity_bytes, context_));
    MARKEB_ASSIGN_OR_RETURN(const Prefetched prefetched,
                            Prefetch(*choice.planner, choice.arrangement, unrolled, choice.capacity_bytes, context_));
    int64_t used_bytes = choice.arrangement.sram_bytes;
    for (const WeightBuffer& buffer : prefetched.buffers) used_bytes = std::max(used_bytes, buffer.bytes.end);
    // Thin stripes can win a little time with a great deal of flash.
    int64_t command_bytes = 0;
    for (const Group& group : choice.arrangement.route.groups) command_bytes += group.cost.command_bytes;
    return Price(used_bytes, prefetched.cycles + command_bytes / kCommandBytesPerCycle);
  }

  StatusOr<Choice> Choose() {
    // In a shared SRAM the smallest plan decides what fits, so that an error and the front name the real limit.
    std::optional<Choice> smallest;
    if (WantsSmallest() || !target_.HasFastRegion()) {
      MARKEB_ASSIGN_OR_RETURN(smallest, Smallest());
      smallest_bytes_ = smallest->capacity_bytes;
      if (smallest->capacity_bytes > ceiling_bytes_ && !target_.HasFastRegion())
        return OverTheBudget(*std::move(smallest));
    }
    const int64_t most_bytes =
        WantsSmallest() ? std::min(ceiling_bytes_, smallest->capacity_bytes + kKneeBytes) : ceiling_bytes_;
    // Size stays near the smallest plan, and a fast region can spill, so neither has much to lose to fragmentation.
    if (!WantsSmallest() && !target_.HasFastRegion() && !IsLarge()) {
      for (const Point& point : Contenders()) MARKEB_RETURN_IF_ERROR(Fit(*point.planner, point.sram_bytes).status());
      if (front_in_doubt_) MARKEB_RETURN_IF_ERROR(ProveFront());
    }
    std::optional<Choice> best;
    double best_price = 0;
    const std::vector<Point> contenders = Contenders();
    for (const Point& point : contenders) {
      MARKEB_ASSIGN_OR_RETURN(Choice choice, Fit(*point.planner, point.sram_bytes));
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

  StatusOr<Choice> OverTheBudget(Choice smallest) {
    if (target_.HasFastRegion()) {
      // The arena can take any map, so a fast region of any size will do.
      for (const int64_t spill_above : {ceiling_bytes_ / 2, int64_t{0}}) {
        MARKEB_RETURN_IF_ERROR(AddPlanner(smallest.planner->packing, spill_above));
        MARKEB_ASSIGN_OR_RETURN(Choice choice, Fit(*planners_.back(), ceiling_bytes_));
        if (choice.capacity_bytes <= ceiling_bytes_) return choice;
      }
    }
    const int64_t needed = smallest.capacity_bytes + taken_bytes_;
    const std::string message = safe::StrFormat(
        "the model needs at least %d bytes of SRAM, and the budget is %d. The peak is %s. Raise --arena-cache-size to "
        "%d, "
        "or make those tensors smaller",
        needed, options_.budget_bytes.value_or(ceiling_bytes_),
        DescribePeak(graph_, *smallest.planner, smallest.arrangement), needed);
    if (!options_.allow_over_budget) return OverBudget("%s", message);
    context_.Log(Severity::kWarning, message);
    return smallest;
  }

  // Moves the arena's part of the plan above the other subgraphs'.
  void Rebase(Plan& plan, std::vector<WeightBuffer>& weight_buffers) const {
    for (Buffer& buffer : plan.buffers)
      buffer.offset += buffer.region == target::kArenaRegion ? options_.arena_base : 0;
    for (WeightBuffer& buffer : weight_buffers)
      buffer.bytes = {buffer.bytes.begin + base_bytes_, buffer.bytes.end + base_bytes_};
    for (std::vector<Step>& steps : plan.steps) {
      for (Step& step : steps) {
        if (auto* load = std::get_if<LoadWeights>(&step)) {
          load->offset += base_bytes_;
          continue;
        }
        for (Blob* blob : {&std::get<Compute>(step).weights, &std::get<Compute>(step).scales}) {
          if (blob->sram_offset) *blob->sram_offset += base_bytes_;
        }
      }
    }
  }

  StatusOr<Plan> Finish(Choice& choice) {
    Planner& planner = *choice.planner;
    MARKEB_ASSIGN_OR_RETURN(Unrolled unrolled, Unroll(planner, choice.arrangement, choice.capacity_bytes, context_));
    MARKEB_ASSIGN_OR_RETURN(std::vector<weights::Encoded> encoded, EncodeBlobs(target_.npu, unrolled, context_));
    MARKEB_ASSIGN_OR_RETURN(Prefetched prefetched,
                            Prefetch(planner, choice.arrangement, unrolled, choice.capacity_bytes, context_));
    Plan plan{planner.packing->graph, planner.setting.sram_region(), choice.arrangement.buffers, std::move(encoded),
              std::move(prefetched.steps)};
    Rebase(plan, prefetched.buffers);
    MARKEB_RETURN_IF_ERROR(VerifyPlan(plan, context_));
    plan.summary = Summarise(graph_, planner, choice.arrangement, plan, prefetched.buffers);
    MARKEB_RETURN_IF_ERROR(context_.Progress("check", 1));
    std::vector<FrontPoint>& front = plan.summary.front;
    for (const Point& point : front_) {
      // Fragmentation may have ruled out the first points.
      const int64_t sram_bytes = std::max(point.sram_bytes, smallest_bytes_) + taken_bytes_;
      if (front.empty() || sram_bytes > front.back().sram_bytes) front.push_back({sram_bytes, point.cycles});
    }
    return plan;
  }

  const ir::Graph& graph_;
  const target::Target& target_;
  const Options& options_;
  const Context& context_;
  int64_t base_bytes_ = 0;
  int64_t taken_bytes_ = 0;             // Of the SRAM, by other subgraphs and the run-time.
  int64_t ceiling_bytes_ = kUnlimited;  // Of the rest.
  int64_t smallest_bytes_ = 0;          // As allocated.
  std::vector<std::unique_ptr<Planner>> planners_;
  std::vector<Point> samples_;  // By size.
  std::vector<Point> front_;
  std::vector<Point> roomiest_;  // Of each planner, within the allowance.
  std::map<std::pair<const Planner*, int64_t>, std::optional<Choice>> fits_;
  bool front_in_doubt_ = false;  // Fragmentation has cost some point its speed.
};

}  // namespace

StatusOr<Plan> MakePlan(const ir::Graph& graph, const target::Target& target, const Options& options,
                        const Context& context) {
  return Scheduler(graph, target, options, context).Run();
}

}  // namespace markeb::schedule
