// The plans of one subgraph, from the smallest to the fastest. Each is written as commands and timed as the report
// would time it. Nothing here depends on the goal or the budget, so every compile of a model chooses among the same
// plans, and more SRAM can never give a slower one.
//
// It starts with the scheduler's landmarks, and then halves the gap that hides most, at a round size:
//
//   KB        20          64      400
//   cycles   900         400      380        next 32 KB, since the first gap is the steeper
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "lowering/executable.h"
#include "passes/lean/forms.h"
#include "schedule/scheduler.h"

namespace markeb::front {

// Gives nothing once it has no more graphs to offer.
using Leaner = std::function<StatusOr<std::optional<ir::Graph>>(const passes::Demand&)>;

struct Subject {
  ir::Graph graph;  // Primitive and partitioned, as are the leaner ones.
  Leaner leaner;    // May be empty.
  schedule::Options options;
  lowering::Options lowering;
};

struct Cost {
  int64_t sram_bytes = 0;   // What a budget binds.
  int64_t arena_bytes = 0;  // Only beside a dedicated SRAM.
  int64_t cycles = 0;
  int64_t flash_bytes = 0;  // Of commands and constants.
  int64_t last_band_cycles = 0;
};

struct Rung {
  schedule::Draft draft;
  Cost cost;
  int64_t command_bytes = 0;
  std::vector<int64_t> stage_bytes;  // Of each stage's commands, and then of the loader's.
};

class Ladder {
 public:
  // The plans are written for an arena that is theirs from `arena_base` on.
  Ladder(Subject subject, const target::Target& target, int64_t arena_base);

  Status Build(const Context& context);
  // `operator_cycles` gets the share of each source operator.
  StatusOr<Rung> Measure(schedule::Draft draft, const Context& context,
                         std::map<int, int64_t>* operator_cycles = nullptr);

  // Its `stage_bytes` if its part of the arena starts there, since other addresses repeat other registers.
  StatusOr<std::vector<int64_t>> StageBytesAt(const Rung& rung, int64_t arena_base) const;

  std::vector<Rung>& rungs() { return rungs_; }
  // What plain execution needs: whole maps, and a buffer for weights.
  int64_t plain_bytes() const { return scheduler_.landmarks().plain_bytes; }
  lowering::Options lowering_options() const { return lowering_options_; }

 private:
  Status AddGraphs(schedule::Scheduler& scheduler, const Context& context);
  Status AddGraphsBesideFastRegion(const Context& context);
  Status AddPlansThatSpareTheArena(const Context& context);
  Status AddOtherTactics(int64_t sram_bytes, const Context& context);
  Status AddSize(int64_t sram_bytes, bool with_rival, const Context& context);
  Status AddRungs(schedule::Scheduler& scheduler, const schedule::Order& order, const Context& context);
  Status UnlessRefusal(const Status& status);
  bool IsAtKnee(int64_t sram_bytes) const;
  std::optional<int64_t> NextSize() const;
  int64_t Work() const;

  const target::Target& target_;
  const target::Target without_fast_region_;
  const int64_t arena_base_;
  const Leaner leaner_;
  const lowering::Options lowering_options_;
  std::deque<ir::Graph> graphs_;
  schedule::Memo memo_;
  schedule::Scheduler scheduler_;
  schedule::Scheduler in_arena_;  // Beside a dedicated SRAM: it plans the arena as it would a shared one.
  std::vector<Rung> rungs_;
  std::set<int64_t> sizes_;  // That have been planned.
  Status refusal_;           // Of the first plan that could not be written.
  bool has_unchained_ = false;
  int64_t steps_ = 0;
};

}  // namespace markeb::front
