#include "schedule/search/objective.h"

#include <algorithm>

#include "schedule/tuning.h"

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

void Objective::Consider(const Landmarks& marks) {
  if (!plain_bytes_) plain_bytes_ = marks.plain_bytes;
  if (marks.smallest_bytes < leanest_.smallest_bytes) leanest_ = marks;
}

std::vector<int64_t> Objective::SizesToSample(const Landmarks& marks) const {
  const int64_t smallest = marks.smallest_bytes;
  std::vector<int64_t> sizes = {smallest, marks.unstriped_bytes, marks.plain_bytes, marks.roomy_bytes,
                                Roomiest(marks).value_or(smallest)};
  for (int64_t size = smallest + std::max(smallest / tuning::kFirstStepParts, tuning::kFirstStepBytes);
       size < marks.roomy_bytes;) {
    sizes.push_back(RoundUp(size, target::kAlignment));
    const bool flat = size >= tuning::kFlatAbove * marks.unstriped_bytes + tuning::kSmallSramBytes;
    size += flat ? size / tuning::kFlatStepParts : std::max(size / tuning::kStepParts, tuning::kStepBytes);
  }
  if (!wants_smallest_) return sizes;
  for (const int64_t eighths : tuning::kKneeEighths) sizes.push_back(smallest + kKneeBytes * eighths / 8);
  sizes.push_back(std::min(smallest + kKneeBytes, marks.unoverlapped_bytes));
  return sizes;
}

std::optional<int64_t> Objective::Roomiest(const Landmarks& marks) const {
  return wants_smallest_ ? std::nullopt : std::optional(std::min(Allowance(), marks.roomy_bytes));
}

int64_t Objective::Allowance() const {
  if (wants_smallest_) return std::min(limit_bytes_, leanest_.smallest_bytes + kKneeBytes);
  return Bounded() ? limit_bytes_ : std::max(plain_bytes_.value_or(0), tuning::kSmallSramBytes);
}

double Objective::Price(int64_t sram_bytes, int64_t cycles) const {
  double share = static_cast<double>(sram_bytes) / static_cast<double>(std::max<int64_t>(1, Allowance()));
  if (wants_smallest_) {
    // The same bytes count for less beside a large arena. Past what overlap has saved, only halving the cycles pays.
    const int64_t smallest = leanest_.smallest_bytes;
    share = static_cast<double>(sram_bytes - smallest) /
            static_cast<double>(std::max(smallest / tuning::kHalvingParts, tuning::kHalvingBytes));
    if (sram_bytes > leanest_.unoverlapped_bytes) share += 1;
  } else if (Bounded()) {
    share *= tuning::kBudgetedSramPrice;
  } else {
    // The nearer to plain execution, the dearer each byte.
    share *= (1 + share) / 2 * tuning::kSramPrice;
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
