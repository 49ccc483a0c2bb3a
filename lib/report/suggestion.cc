#include "report/suggestion.h"

#include <algorithm>
#include <map>

#include "report/text.h"
#include "support/format.h"
#include "target/config.h"

namespace markeb::report {
namespace {

// A smaller gain is within the error of the estimates.
constexpr double kLeastShare = 0.05;
// More SRAM must buy more than less SRAM may cost, or the advice would go round in a circle.
constexpr double kLeastShareForMoreSram = 2 * kLeastShare;
// A larger plan is named at the smallest size that gives this much of all that SRAM can.
constexpr double kMostOfTheGain = 0.8;

class Adviser {
 public:
  explicit Adviser(const Report& report)
      : report_(report),
        target_(*report.target),
        front_(BoardFront(report)),
        sram_bytes_(report.Use().SramBytes(target_)),
        cycles_(static_cast<double>(report.Cycles()) + static_cast<double>(report.CpuCycles())) {}

  std::optional<Suggestion> Best() const {
    if (cycles_ == 0) return std::nullopt;
    // The front does not tell what an arena's own budget allows, nor what resident weights would gain.
    const bool front_holds = !report_.plan->has_arena_budget && !report_.plan->wants_resident_weights;
    const Suggestion candidates[] = {FewerOnCpu(), front_holds ? LargerPlan() : Suggestion(),
                                     front_holds ? SmallerPlan() : Suggestion()};
    const Suggestion& best = *std::ranges::max_element(candidates, {}, &Suggestion::share);
    return best.share >= kLeastShare ? best : OtherHardware();
  }

 private:
  double TimeSaved(const schedule::FrontPoint& point) const {
    return static_cast<double>(report_.Cycles() - point.cycles) / cycles_;
  }

  // The operators that share a reason share a cure.
  Suggestion FewerOnCpu() const {
    std::map<std::string, std::vector<const Operator*>> by_cure;
    for (const Operator& op : report_.operators) {
      const bool is_edge = op.reason.find("--integer-io") != std::string::npos;
      if (op.placement == Placement::kCpu) by_cure[is_edge ? "" : op.reason].push_back(&op);
    }
    Suggestion best;
    for (const auto& [reason, operators] : by_cure) {
      double share = 0;
      for (const Operator* op : operators) share += static_cast<double>(op->cpu_cycles) / cycles_;
      if (share <= best.share) continue;
      if (reason.empty()) {
        best = {
            "Make the inputs and outputs integers. Converting them takes the CPU " + Percent(share) + " of the time.",
            {{"integer-io", "true"}},
            share};
        continue;
      }
      const Operator& dearest = **std::ranges::max_element(operators, {}, &Operator::cpu_cycles);
      const std::string more = operators.size() > 1 ? " and " + Grouped(std::ssize(operators) - 1) + " more" : "";
      best = {safe::StrFormat("Get %s%s off the CPU, which would save up to %s of the time. The obstacle: %s.",
                              dearest.kind, more, Percent(share), reason),
              {},
              share};
    }
    return best;
  }

  Suggestion AtPoint(const schedule::FrontPoint& point, const std::string& outcome, double share) const {
    Suggestion suggestion = {
        safe::StrFormat("Make the SRAM budget %s. %s.", Kibibytes(point.total_sram_bytes), outcome),
        {{"sram-budget", std::to_string(point.total_sram_bytes)}},
        share};
    // The memory mode may have a limit of its own.
    if (point.sram_bytes > target_.arena_cache_size.value_or(INT64_MAX)) {
      suggestion.options.emplace_back("arena-cache-size", std::to_string(point.sram_bytes));
      suggestion.text += " It passes the present limit of " + Kibibytes(*target_.arena_cache_size) +
                         ", so the board must have that much.";
    }
    return suggestion;
  }

  Suggestion LargerPlan() const {
    for (const schedule::FrontPoint& point : front_) {
      const double share = TimeSaved(point);
      if (point.total_sram_bytes > sram_bytes_ && share >= kLeastShareForMoreSram &&
          share >= kMostOfTheGain * TimeSaved(front_.back()))
        return AtPoint(point, "That would take " + Percent(share) + " less time", share);
    }
    return {};
  }

  Suggestion SmallerPlan() const {
    for (const schedule::FrontPoint& point : front_) {
      if (point.total_sram_bytes >= sram_bytes_ || TimeSaved(front_.back()) - TimeSaved(point) > kLeastShare) continue;
      const double share = 1 - static_cast<double>(point.total_sram_bytes) / static_cast<double>(sram_bytes_);
      // What it costs in flash counts against it.
      const int64_t more_flash_bytes = std::max<int64_t>(point.flash_bytes - report_.Use().flash_bytes, 0);
      if (more_flash_bytes >= sram_bytes_ - point.total_sram_bytes) continue;
      const std::string flash = more_flash_bytes > 0 ? " and " + Kibibytes(more_flash_bytes) + " more flash" : "";
      return AtPoint(point,
                     safe::StrFormat("That saves %s of the SRAM, for %s more time%s", Percent(share),
                                     Percent(std::max(-TimeSaved(point), 0.0)), flash),
                     share);
    }
    return {};
  }

  // What is left once no option gains much.
  std::optional<Suggestion> OtherHardware() const {
    std::map<std::string, int64_t> cycles_by_bound;
    for (const Operator& op : report_.operators) cycles_by_bound[report_.BoundOf(op)] += op.cycles;
    const auto& [bound, cycles] =
        *std::ranges::max_element(cycles_by_bound, {}, [](const auto& each) { return each.second; });
    if (cycles == 0) return std::nullopt;
    const std::string layers = "Layers that take " + Percent(static_cast<double>(cycles) / cycles_) + " of the time ";
    if (bound == "mac" || bound == "output")
      return Suggestion{"Make the slowest layers smaller, or take an NPU with more MACs. " + layers +
                        "keep its arithmetic busy."};
    if (bound == "latency")
      return Suggestion{"Have fewer and larger operators, with their maps in SRAM. " + layers +
                        "are bound by latency."};
    if (bound == "commands")
      return Suggestion{"Have fewer and larger operators. " + layers + "wait for their commands."};
    const std::string& memory = bound;  // Not every compiler lets a lambda take a structured binding.
    const auto holds = [&](int region) {
      return target::NameOf(target_.memories[target_.PortOf(region)].kind) == memory;
    };
    const bool has_weights = holds(target::kConstantRegion) && report_.plan->raw_weight_bytes > 0;
    const std::string cure = has_weights ? (holds(target::kArenaRegion) ? "Have fewer weights or smaller maps"
                                                                        : "Have fewer weights, or keep them in SRAM")
                             : holds(target::kArenaRegion) ? "Have smaller maps"
                                                           : "Keep the constants in a faster memory";
    return Suggestion{cure + ". " + layers + "wait for " + bound + "."};
  }

  const Report& report_;
  const target::Target& target_;
  const std::vector<schedule::FrontPoint> front_;
  const int64_t sram_bytes_;
  const double cycles_;  // Of both processors.
};

}  // namespace

std::optional<Suggestion> Suggest(const Report& report) {
  return report.plan && !report.operators.empty() ? Adviser(report).Best() : std::nullopt;
}

std::vector<schedule::FrontPoint> BoardFront(const Report& report) {
  std::vector<schedule::FrontPoint> all = report.plan->front;
  std::ranges::stable_sort(all, {}, [](const auto& point) { return std::pair(point.total_sram_bytes, point.cycles); });
  std::vector<schedule::FrontPoint> front;
  for (const schedule::FrontPoint& point : all) {
    if (point.flash_bytes > report.plan->flash_budget_bytes.value_or(INT64_MAX)) continue;
    if (front.empty() || point.cycles < front.back().cycles) front.push_back(point);
  }
  return front;
}

}  // namespace markeb::report
