// A rough clock of one stream, to which operations are added in order. It places each load that they need as early as
// the DMA engine and a gap in time and address allow, and can be wound back to try another way.
//
//   kernels   | k0, long, with few weights | k1 | k2 |
//   loads     | w0 | w1 | w2 |                              w2 sets out under k0, if its gap is free that early
//
// Steps count operations from the start of the stream.
#pragma once

#include <optional>
#include <vector>

#include "schedule/analysis.h"
#include "schedule/groups.h"
#include "schedule/place/free_space.h"

namespace markeb::schedule {

struct Gap {
  Range bytes;
  int from_step = 0;  // No step from this one on touches it.
};

struct Transfer {
  Gap gap;
  int position = 0;  // It is started before this step.
  int64_t arrival = 0;
  bool joins_previous = false;  // The two are one DMA.
};

class Clock {
 public:
  // `free` has the SRAM that the maps leave in each group. The stream starts with `group`. Sizes that are estimates
  // have a margin, which takes room but no time.
  Clock(const Analysis& analysis, const Tactic& tactic, const std::vector<FreeSpace>& free, size_t group,
        bool sizes_are_estimates);

  // Of the operations that are added from now on.
  void Enter(size_t group);
  const Tactic& tactic() const { return tactic_; }
  bool loads_leave_bandwidth() const { return load_demand_ < 1; }
  int next_step() const { return static_cast<int>(ends_.size()); }
  int64_t now() const { return EndOf(next_step() - 1); }
  // For how many cycles loads for later operations could have run by now, within the free SRAM.
  int64_t lead() const { return state_.lead; }
  // The SRAM of this group that neither maps nor reservations take.
  int64_t RoomBytes() const;

  // One that is free until the end of this group, from as early as is any help.
  std::optional<Gap> FindGap(int64_t size_bytes) const;
  // Keeps it from other loads until it is released.
  void Reserve(Range bytes) { reserved_.push_back(bytes); }
  void Release(Range bytes);

  // Loads for the next operation. Nothing changes until one is started.
  Transfer PlanInto(const Gap& gap) const;
  std::optional<Transfer> Plan(int64_t size_bytes) const;
  void Start(const Transfer& transfer);
  // Returns the position of the load of a table whose place is free from that step.
  int StartTable(int64_t size_bytes, int from_step);

  // When the next operation would end, once the loads that were started for it and any by `arrival` are there.
  int64_t EndOfNext(const Duration& time, int64_t command_bytes, int64_t arrival = 0) const;
  // For how long it holds up loads, by what it reads among the constants.
  int64_t BlockedCycles(const Duration& time, int64_t command_bytes) const;
  // Release its weights afterwards.
  void Run(const Duration& time, int64_t command_bytes);

  struct State {
    int64_t flash_free = 0;  // When the last load ends.
    int64_t lead = 0;
    int64_t reader_free = 0;
    int64_t ready = 0;  // Of the loads for the next operation.
    int position = 0;
    // The latest DMA, while more may join it, and when its first reader would start without waiting for it.
    std::optional<Gap> open;
    int64_t open_deadline = 0;
    int open_step = 0;
    std::array<int64_t, 2> latest_arrivals = {};  // The newest first.
  };
  struct Mark {
    State state;
    int steps = 0;
    size_t released = 0;
    std::vector<Range> reserved;
  };
  // Only within one group, and not past a table.
  Mark Save() const { return {state_, next_step(), released_.size(), reserved_}; }
  void WindBack(const Mark& mark);

 private:
  struct Released {
    Range bytes;
    int last_step = 0;
  };

  int64_t EndOf(int step) const { return step < 0 ? 0 : ends_[step]; }
  int64_t MoveCycles(int64_t size_bytes) const;
  int64_t OpenTimeAt(int64_t time) const;
  size_t GroupOf(int step) const { return step < next_step() ? groups_[step] : group_; }
  // Goes back to step `earliest`, and calls keeps(space) whenever the space that is free ever since changes. Returns
  // the earliest step at which that still held.
  template <typename Keeps>
  std::optional<int> LookBack(int earliest, Keeps keeps) const;
  std::optional<Transfer> PlanJoined(int64_t size_bytes) const;
  // When a load that could start at `start` has had the flash for `cycles`.
  int64_t After(int64_t start, int64_t cycles) const;
  int64_t IssueTime(int64_t command_bytes) const;
  int64_t IssueTimeOfNext(int64_t command_bytes) const;

  const Analysis& analysis_;
  const Tactic tactic_;
  const KernelCosts& costs_;
  const std::vector<FreeSpace>& free_;
  const bool sizes_are_estimates_;
  const int64_t latency_;
  const double load_demand_;  // The share of the flash's bandwidth that a load takes.

  size_t group_;
  int group_start_ = 0;
  int previous_group_start_ = 0;
  State state_;
  std::vector<int64_t> ends_;       // For each step, as are the next two.
  std::vector<int64_t> open_time_;  // The cycles up to its end in which loads can run.
  std::vector<size_t> groups_;
  std::vector<Range> reserved_;
  std::vector<Released> released_;  // By last step.
  std::vector<int> late_tables_;    // The positions of those that are loaded out of turn.
};

}  // namespace markeb::schedule
