// Which point of the front the user gets. This is the only part of the scheduler that reads the goal and the budget.
//
//   SRAM      20 KB   22 KB   40 KB   64 KB   128 KB
//   cycles    900     500     400     399     380
//                     Size    Performance     a budget of 128 KB
//
// Size spends a few bytes where they buy a lot. Performance stays within plain execution, here 64 KB, and gives back
// what buys next to nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/options.h"
#include "schedule/search/candidates.h"
#include "target/target.h"

namespace markeb::schedule {

class Objective {
 public:
  Objective(const target::Target& target, const Options& options);

  // No plan may take more SRAM than this, beside what other subgraphs and the run-time have taken.
  int64_t limit_bytes() const { return limit_bytes_; }
  int64_t taken_bytes() const { return taken_bytes_; }
  // Whether it is worth cycles to need less than this.
  bool WantsLessThan(int64_t sram_bytes) const { return wants_smallest_ || sram_bytes > limit_bytes_; }

  // What follows is relative to the forms considered so far: the first one's plain execution, and the smallest of all.
  void Consider(const Landmarks& marks);
  // Where to trace a form's front.
  std::vector<int64_t> SizesToSample(const Landmarks& marks) const;
  // A size worth timing even if the estimate sees no gain in it, since that knows little of where loads find gaps.
  std::optional<int64_t> Roomiest(const Landmarks& marks) const;
  // The most SRAM that the goal may spend.
  int64_t Allowance() const;
  // What the goal minimises.
  double Price(int64_t sram_bytes, int64_t cycles) const;

  // Fails with the size that would do, or only warns if the options allow that.
  Status OverTheLimit(int64_t sram_bytes, const std::string& peak, const Context& context) const;

 private:
  // By a budget, or by an SRAM of the NPU's own. Either is there to be used.
  bool Bounded() const { return limit_bytes_ < kUnlimitedBytes / 2; }

  const Options& options_;
  const bool wants_smallest_;
  int64_t taken_bytes_ = 0;
  int64_t limit_bytes_ = kUnlimitedBytes;
  Landmarks leanest_{.smallest_bytes = kUnlimitedBytes};
  std::optional<int64_t> plain_bytes_;
};

}  // namespace markeb::schedule
