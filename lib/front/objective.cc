#include "front/objective.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "schedule/tuning.h"

namespace markeb::front {
namespace {

namespace tuning = schedule::tuning;

// The prices use square roots, since no other power is rounded alike on every host.

// Memory, times the square root of the flash and the fourth root of the cycles. So halving the flash is worth 41% more
// memory, and halving the cycles 19%. A plan that is no worse in any figure never has the higher price. A last
// band counts twice, since no camera hides its time.
double PriceToSize(const Cost& plan) {
  const int64_t bytes = plan.sram_bytes + plan.arena_bytes / tuning::kFastByteWeight + tuning::kFirmwareBytes;
  const int64_t flash_bytes = std::max(plan.flash_bytes, tuning::kModestFlashBytes);
  return static_cast<double>(bytes) * std::sqrt(static_cast<double>(flash_bytes) *
                                                std::sqrt(static_cast<double>(plan.cycles + plan.last_band_cycles)));
}

// The nearer to its allowance, the dearer each byte.
double PriceToPerformance(const Cost& plan, int64_t allowed_bytes) {
  const double share = static_cast<double>(plan.sram_bytes) / static_cast<double>(allowed_bytes);
  return PriceOfTime(plan.cycles, plan.flash_bytes) * (1 + share * (1 + share) / 2 * tuning::kSramPrice);
}

std::optional<size_t> Cheapest(std::span<const Cost> plans, int64_t most_bytes, auto price) {
  const auto rank = [&](const Cost& plan) {
    return std::tuple(price(plan), plan.sram_bytes, plan.arena_bytes, plan.flash_bytes);
  };
  std::optional<size_t> best;
  for (size_t index = 0; index < plans.size(); ++index) {
    if (plans[index].sram_bytes <= most_bytes && (!best || rank(plans[index]) < rank(plans[*best]))) best = index;
  }
  return best;
}

}  // namespace

double PriceOfTime(int64_t cycles, int64_t flash_bytes) {
  return static_cast<double>(cycles) * std::sqrt(std::sqrt(std::sqrt(std::sqrt(static_cast<double>(flash_bytes)))));
}

std::optional<size_t> Pick(std::span<const Cost> plans, const Request& request, int64_t plain_bytes) {
  if (request.budget_bytes) return Cheapest(plans, *request.budget_bytes, [](const Cost& plan) { return plan.cycles; });
  if (request.goal == Goal::kSize) return Cheapest(plans, schedule::kUnlimitedBytes, PriceToSize);
  const int64_t smallest_bytes = std::ranges::min(plans, {}, &Cost::sram_bytes).sram_bytes;
  const int64_t allowed_bytes = std::max({plain_bytes, tuning::kSmallSramBytes, smallest_bytes});
  return Cheapest(plans, allowed_bytes, [&](const Cost& plan) { return PriceToPerformance(plan, allowed_bytes); });
}

std::vector<schedule::FrontPoint> FrontOf(std::span<const Cost> plans) {
  std::vector<Cost> by_size(plans.begin(), plans.end());
  std::ranges::sort(by_size, {}, [](const Cost& plan) { return std::pair(plan.sram_bytes, plan.cycles); });
  std::vector<schedule::FrontPoint> front;
  for (const Cost& plan : by_size) {
    if (front.empty() || plan.cycles < front.back().cycles) front.push_back({plan.sram_bytes, plan.cycles});
  }
  return front;
}

std::optional<schedule::FrontPoint> WorthwhileBudget(std::span<const schedule::FrontPoint> front, int64_t cycles) {
  const int64_t most_saved = cycles - front.back().cycles;
  for (const schedule::FrontPoint& point : front) {
    const int64_t saved = cycles - point.cycles;
    if (saved * 100 >= most_saved * tuning::kMostOfTheGainPercent && saved * 100 > cycles * tuning::kWorthwhilePercent)
      return point;
  }
  return std::nullopt;
}

}  // namespace markeb::front
