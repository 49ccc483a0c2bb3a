#include "schedule/search/objective.h"

#include <algorithm>

#include "schedule/search/tuning.h"

namespace markeb::schedule {

using tuning::kKneeBytes;

Objective::Objective(const target::Target& target, const Options& options)
    : options_(options), wants_smallest_(options.goal == Goal::kSize && !options.budget_bytes) {
  if (target.HasFastRegion()) {
    limit_bytes_ = target.arena_cache_size.value_or(kUnlimitedBytes);
  } else {
    taken_bytes_ = options.arena_base + options.beside_arena_bytes;
  }
  if (options.budget_bytes) limit_bytes_ = *options.budget_bytes - taken_bytes_;
  limit_bytes_ = RoundDown(std::min(limit_bytes_, kUnlimitedBytes), target::kAlignment);
}

std::vector<int64_t> Objective::SizesOfInterest(const Landmarks& marks) const {
  std::vector<int64_t> sizes;
  if (limit_bytes_ >= marks.smallest_bytes) sizes.push_back(std::min(limit_bytes_, marks.roomy_bytes));
  if (!wants_smallest_) return sizes;
  for (const int64_t eighths : {1, 2, 4, 6, 8}) sizes.push_back(marks.smallest_bytes + kKneeBytes * eighths / 8);
  sizes.push_back(std::min(marks.smallest_bytes + kKneeBytes, marks.unoverlapped_bytes));
  return sizes;
}

int64_t Objective::Allowance() const {
  if (wants_smallest_) return std::min(limit_bytes_, marks_.smallest_bytes + kKneeBytes);
  return Bounded() ? limit_bytes_ : std::max(marks_.plain_bytes, tuning::kSmallSramBytes);
}

double Objective::Price(int64_t sram_bytes, int64_t cycles) const {
  double share = static_cast<double>(sram_bytes) / static_cast<double>(std::max<int64_t>(1, Allowance()));
  if (wants_smallest_) {
    // The same bytes count for less beside a large arena. Past what overlap has saved, only halving the cycles pays.
    const int64_t smallest = marks_.smallest_bytes;
    share = static_cast<double>(sram_bytes - smallest) / static_cast<double>(std::max(smallest / 2, 2 * kKneeBytes));
    if (sram_bytes > marks_.unoverlapped_bytes) share += 1;
  } else {
    share *= Bounded() ? tuning::kBudgetedSramPrice : tuning::kSramPrice;
  }
  return static_cast<double>(cycles) * (1 + share);
}

Status Objective::OverTheLimit(int64_t sram_bytes, const std::string& peak, const Context& context) const {
  const int64_t needed = sram_bytes + taken_bytes_;
  const std::string message = safe::StrFormat(
      "the model needs at least %d bytes of SRAM, and the budget is %d. The peak is %s. "
      "Raise --arena-cache-size to %d, or make those tensors smaller",
      needed, options_.budget_bytes.value_or(limit_bytes_), peak, needed);
  if (!options_.allow_over_budget) return OverBudget("%s", message);
  context.Log(Severity::kWarning, message);
  return OkStatus();
}

}  // namespace markeb::schedule
