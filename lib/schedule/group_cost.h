// The best use of spare SRAM by one candidate, and what the candidate then costs.
#pragma once

#include <vector>

#include "schedule/candidates.h"
#include "schedule/kernel_cost.h"

namespace markeb::schedule {

// The price of flash: this many bytes of commands are worth one cycle.
inline constexpr int64_t kCommandBytesPerCycle = 2;

struct GroupCost {
  int64_t busy_cycles = 0;      // Of the kernels, if loads took no time.
  int64_t flash_cycles = 0;     // Of the constants' memory: loads, direct reads and commands.
  int64_t loadable_cycles = 0;  // The part of that which could be done beforehand.
  int64_t exposed_cycles = 0;   // The part which the kernels wait for unless it is.
  int64_t command_bytes = 0;
  int64_t buffer_bytes = 0;  // For weights.
  int buffer_count = 0;      // Of equal parts.
  int64_t slice_depth = 0;   // Of a kernel in one piece.
  uint64_t buffered = 0;     // Bit [last - kernel]: its weights go through SRAM.
};

class GroupCosts {
 public:
  GroupCosts(const Setting& setting, const Candidates& candidates, KernelCosts& costs)
      : setting_(setting), candidates_(candidates), costs_(costs), striped_(candidates.all.size()) {}

  GroupCost Evaluate(size_t candidate, int64_t spare_bytes);
  // One number to compare candidates by, not knowing what their neighbours hide.
  static int64_t Score(const GroupCost& cost, int64_t spare_bytes);

  const Timing& TimingOf(const Candidate& candidate, int kernel, int64_t depth, bool buffered);
  // The SRAM to set aside for weights that are not encoded yet.
  static int64_t Reserved(const Timing& timing) {
    return RoundUp(timing.weight_bytes + timing.weight_bytes / 24 + 16, 16);
  }

 private:
  // What holding one kernel's weights through a cascade changes.
  struct Hold {
    int position = 0;
    int64_t size_bytes = 0;
    int64_t load_cycles = 0;
    int64_t busy_saved = 0;
    int64_t flash_saved = 0;
  };
  struct Striped {
    GroupCost direct;
    std::vector<Hold> holds;  // The best for its size first.
  };

  GroupCost Unstriped(const Candidate& candidate, int64_t spare_bytes);
  Striped Analyse(const Candidate& candidate);

  const Setting& setting_;
  const Candidates& candidates_;
  KernelCosts& costs_;
  std::vector<std::optional<Striped>> striped_;
};

}  // namespace markeb::schedule
