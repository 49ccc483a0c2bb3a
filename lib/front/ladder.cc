#include "front/ladder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "model/assign.h"
#include "schedule/tuning.h"
#include "sim/estimator.h"

namespace markeb::front {
namespace {

namespace tuning = schedule::tuning;

// The number from `low` to `high` that ends in most binary zeros. Budgets tend to.
int64_t Roundest(int64_t low, int64_t high) {
  const int differing_bits = std::bit_width(static_cast<uint64_t>((low - 1) ^ high));
  return high >> (differing_bits - 1) << (differing_bits - 1);
}

// Near enough to the logarithm of high / low, and the same on every host.
double Spread(int64_t low, int64_t high) {
  return 2 * static_cast<double>(high - low) / static_cast<double>(high + low + 1);
}

target::Target WithoutFastRegion(target::Target target) {
  target.cache_port = target.arena_port;
  return target;
}

std::vector<int64_t> StageBytes(const model::Executable& executable) {
  std::vector<int64_t> sizes;
  sizes.reserve(executable.stages.size() + 1);
  for (const model::Stage& stage : executable.stages) sizes.push_back(std::ssize(stage.commands));
  sizes.push_back(std::ssize(executable.loader.commands));
  return sizes;
}

}  // namespace

Ladder::Ladder(Subject subject, const target::Target& target, int64_t arena_base)
    : target_(target),
      without_fast_region_(WithoutFastRegion(target)),
      arena_base_(arena_base),
      leaner_(std::move(subject.leaner)),
      lowering_options_(subject.lowering),
      memo_(target),
      scheduler_(target, subject.options, memo_),
      in_arena_(without_fast_region_, subject.options, memo_) {
  graphs_.push_back(std::move(subject.graph));
}

Status Ladder::AddGraphs(schedule::Scheduler& scheduler, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const std::optional<schedule::Peak> first, scheduler.AddGraph(graphs_.front(), context));
  schedule::Peak peak = first.value();
  bool has_helped = true;
  for (int count = 0; leaner_ && count <= tuning::kMostLeanerGraphs; ++count) {
    if (peak.sram_bytes < peak.interface_bytes + peak.interface_bytes / tuning::kLeanerParts) break;
    const bool is_near_floor = peak.sram_bytes <= peak.interface_bytes + peak.interface_bytes / tuning::kAtFloorParts;
    if (peak.kernel_count > std::max(tuning::kMostLeanerKernels, 2 * first->kernel_count))
      count = tuning::kMostLeanerGraphs;
    StatusOr<std::optional<ir::Graph>> graph = leaner_({peak.source_ops, peak.sram_bytes / tuning::kPieceParts,
                                                        has_helped, count == tuning::kMostLeanerGraphs, is_near_floor});
    if (graph.ok() && !*graph) break;
    StatusOr<std::optional<schedule::Peak>> lower =
        graph.ok() ? scheduler.AddGraph(graphs_.emplace_back(**std::move(graph)), context) : graph.status();
    // Only the first graph is known to suit the NPU.
    if (!model::IsRefusal(lower.status())) MARKEB_RETURN_IF_ERROR(lower.status());
    has_helped = lower.ok() && lower->has_value();
    if (has_helped) peak = **std::move(lower);
  }
  return OkStatus();
}

// The arena's peak decides which graphs are leaner, since it also counts what the CPU sees.
Status Ladder::AddGraphsBesideFastRegion(const Context& context) {
  MARKEB_RETURN_IF_ERROR(AddGraphs(in_arena_, context));
  MARKEB_RETURN_IF_ERROR(scheduler_.AddGraph(graphs_.front(), context).status());
  if (&in_arena_.leanest_graph() == &graphs_.front()) return OkStatus();
  return UnlessRefusal(scheduler_.AddGraph(in_arena_.leanest_graph(), context).status());
}

StatusOr<Rung> Ladder::Measure(schedule::Draft draft, const Context& context, std::map<int, int64_t>* operator_cycles) {
  const schedule::Plan& plan = draft.plan;
  model::Executable executable = lowering::LayOut(plan, arena_base_);
  lowering::ConstantPool constants;
  MARKEB_RETURN_IF_ERROR(lowering::Lower(plan, target_.npu, lowering_options_, context, executable, constants));
  Cost cost{.sram_bytes = plan.arena_bytes};
  if (target_.HasFastRegion()) cost.arena_bytes = std::exchange(cost.sram_bytes, plan.fast_bytes);
  for (const model::Stage& stage : executable.stages) {
    if (stage.cpu_node.valid()) continue;
    MARKEB_RETURN_IF_ERROR(context.Progress("estimating cycles", 0));
    MARKEB_ASSIGN_OR_RETURN(const sim::StreamEstimate estimate,
                            sim::EstimateStream(target_, stage.commands, cost::CalibratedTiming(target_.npu)));
    cost.cycles += estimate.cycles;
    if (executable.bands) cost.last_band_cycles = estimate.cycles;
    for (size_t i = 0; operator_cycles != nullptr && i < estimate.operations.size(); ++i)
      (*operator_cycles)[model::SourceOperatorAt(stage.origins, estimate.operations[i].offset)] +=
          estimate.operations[i].cycles;
    steps_ += std::ssize(estimate.operations);
  }
  std::vector<int64_t> stage_bytes = StageBytes(executable);
  const int64_t command_bytes = std::accumulate(stage_bytes.begin(), stage_bytes.end(), int64_t{0});
  cost.flash_bytes = std::ssize(constants.bytes) + command_bytes;
  return Rung{std::move(draft), cost, command_bytes, std::move(stage_bytes)};
}

StatusOr<std::vector<int64_t>> Ladder::StageBytesAt(const Rung& rung, int64_t arena_base) const {
  if (arena_base == arena_base_) return rung.stage_bytes;
  model::Executable executable = lowering::LayOut(rung.draft.plan, arena_base);
  lowering::ConstantPool constants;
  MARKEB_RETURN_IF_ERROR(lowering::Lower(rung.draft.plan, target_.npu, lowering_options_, {}, executable, constants));
  return StageBytes(executable);
}

// Another size or form may have a plan that keeps within the NPU's limits.
Status Ladder::UnlessRefusal(const Status& status) {
  if (!model::IsRefusal(status)) return status;
  refusal_.Update(status);
  return OkStatus();
}

Status Ladder::AddRungs(schedule::Scheduler& scheduler, const schedule::Order& order, const Context& context) {
  StatusOr<std::vector<schedule::Draft>> drafts = scheduler.DraftsWithin(order, context);
  if (!drafts.ok()) return UnlessRefusal(drafts.status());
  for (schedule::Draft& draft : *drafts) {
    StatusOr<Rung> rung = Measure(std::move(draft), context);
    MARKEB_RETURN_IF_ERROR(UnlessRefusal(rung.status()));
    if (rung.ok()) rungs_.push_back(*std::move(rung));
  }
  return OkStatus();
}

bool Ladder::IsAtKnee(int64_t sram_bytes) const { return sram_bytes < 2 * scheduler_.landmarks().smallest_bytes; }

Status Ladder::AddSize(int64_t sram_bytes, bool with_rival, const Context& context) {
  if (!sizes_.insert(sram_bytes).second) return OkStatus();
  const size_t first = rungs_.size();
  MARKEB_RETURN_IF_ERROR(AddRungs(scheduler_, {sram_bytes, with_rival}, context));
  if (first == rungs_.size() || !IsAtKnee(sram_bytes) || target_.HasFastRegion()) return OkStatus();
  const Cost fastest = rungs_[first].cost;
  const bool is_heavy = rungs_[first].command_bytes * tuning::kHeavyCommandParts > fastest.flash_bytes;
  if (!is_heavy || fastest.flash_bytes <= tuning::kModestFlashBytes) return OkStatus();
  if (!std::exchange(has_unchained_, true)) MARKEB_RETURN_IF_ERROR(UnlessRefusal(scheduler_.AddUnchainedForm(context)));
  // To Size, a share of the flash is worth twice that share of the cycles.
  return AddRungs(
      scheduler_,
      {.sram_bytes = sram_bytes, .tactic = {.command_price = CeilDiv(2 * fastest.cycles + 1, fastest.flash_bytes)}},
      context);
}

Status Ladder::AddOtherTactics(int64_t sram_bytes, const Context& context) {
  constexpr schedule::Tactic kTactics[] = {{.cascades = false},     {.deep_prefetch = false}, {.large_buffers = true},
                                           {.thick_slices = true},  {.plain_weights = true},  {.direct_percent = 200},
                                           {.direct_percent = -10}, {.maps_percent = 80}};
  for (const schedule::Tactic& tactic : kTactics)
    MARKEB_RETURN_IF_ERROR(AddRungs(scheduler_, {sram_bytes, /*with_rival=*/true, tactic}, context));
  return OkStatus();
}

// A gap hides as much as its width times the cycles that are gained across it. Near the smallest plan, flash counts
// too.
std::optional<int64_t> Ladder::NextSize() const {
  const auto least_within = [&](int64_t sram_bytes, int64_t Cost::* figure) {
    std::pair<int64_t, int64_t> best{INT64_MAX, 0};
    for (const Rung& rung : rungs_)
      best = std::min(best, {std::max(sram_bytes, rung.cost.sram_bytes), rung.cost.*figure});
    return best.second;
  };
  const int64_t tiny_bytes = target_.HasFastRegion() ? tuning::kTinyFastBytes : 0;
  std::optional<int64_t> next;
  double most_hidden = 0;
  for (auto high = std::next(sizes_.begin()); high != sizes_.end(); ++high) {
    const int64_t low = *std::prev(high);
    const auto gain_in = [&](int64_t Cost::* figure) {
      return std::max(0.0, Spread(least_within(*high, figure), least_within(low, figure)));
    };
    const bool at_knee = IsAtKnee(low);
    const double width = Spread(low + tiny_bytes, *high + tiny_bytes);
    // By chance, a plan in a wide gap may beat both of its ends.
    const double luck = *high <= plain_bytes() ? width * tuning::kLuckShare : 0;
    const double gain = std::max(luck, gain_in(&Cost::cycles) + (at_knee ? gain_in(&Cost::flash_bytes) : 0));
    if (*high - low < 4 * target::kAlignment || std::min(width, gain) < tuning::kClosestShare) continue;
    const double hidden = width * gain * (at_knee ? tuning::kKneeWeight : 1);
    if (hidden <= most_hidden) continue;
    // The front is steepest at a gap's lower end.
    const int64_t span = std::min(*high - low, 4 * std::max(low + tiny_bytes, target::kAlignment));
    const int64_t size = RoundUp(Roundest(low + span / 4, low + span * 5 / 8), target::kAlignment);
    if (sizes_.contains(size)) continue;
    most_hidden = hidden;
    next = size;
  }
  return next;
}

int64_t Ladder::Work() const { return steps_ + scheduler_.work() + memo_.weights_encoded() / tuning::kWeightsPerStep; }

// The fastest plans spill whole maps. One of these two spills nothing, and the other cascades in the arena alone.
Status Ladder::AddPlansThatSpareTheArena(const Context& context) {
  for (schedule::Scheduler* scheduler : {&scheduler_, &in_arena_}) {
    // The last few bytes cost much time.
    const int64_t bytes = scheduler->landmarks().smallest_bytes;
    const int64_t spare_bytes = RoundDown(bytes / tuning::kTightParts, target::kAlignment);
    MARKEB_RETURN_IF_ERROR(AddRungs(*scheduler, {.sram_bytes = bytes + spare_bytes, .may_spill = false}, context));
  }
  return OkStatus();
}

Status Ladder::Build(const Context& context) {
  MARKEB_RETURN_IF_ERROR(target_.HasFastRegion() ? AddGraphsBesideFastRegion(context) : AddGraphs(scheduler_, context));
  const schedule::Landmarks marks = scheduler_.landmarks();
  MARKEB_RETURN_IF_ERROR(AddSize(marks.plain_bytes, /*with_rival=*/true, context));
  const int64_t first_work = Work();
  // What a compile with no options is likeliest to have.
  int64_t usual_bytes =
      std::clamp(tuning::kSmallSramBytes, marks.plain_bytes, std::max(marks.plain_bytes, marks.roomy_bytes));
  std::vector<int64_t> landmarks = {marks.smallest_bytes, marks.roomy_bytes, usual_bytes};
  if (target_.HasFastRegion()) {
    usual_bytes = std::min(tuning::kUsualFastBytes, marks.roomy_bytes);
    landmarks.insert(landmarks.end(), {0, usual_bytes});
  }
  for (const int64_t size : landmarks) MARKEB_RETURN_IF_ERROR(AddSize(size, /*with_rival=*/true, context));
  // A form that is nearly as small as the leanest may be far faster.
  for (const int64_t size : scheduler_.SmallestSizes()) {
    if (size <= marks.smallest_bytes + marks.smallest_bytes / tuning::kDeepSpareParts)
      MARKEB_RETURN_IF_ERROR(AddSize(size, /*with_rival=*/false, context));
  }
  if (rungs_.empty()) return refusal_;

  const int64_t most_work = Work() + std::max(tuning::kLeastWork, tuning::kWorkMultiple * first_work);
  while (std::ssize(sizes_) < tuning::kMostSizes && Work() < most_work) {
    const std::optional<int64_t> size = NextSize();
    if (!size) break;
    MARKEB_RETURN_IF_ERROR(AddSize(*size, /*with_rival=*/false, context));
  }
  if (first_work <= tuning::kMostWorkForTactics) MARKEB_RETURN_IF_ERROR(AddOtherTactics(usual_bytes, context));
  return target_.HasFastRegion() ? AddPlansThatSpareTheArena(context) : OkStatus();
}

}  // namespace markeb::front
