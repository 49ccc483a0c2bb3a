// The search's estimate of time: the best use that a candidate can make of spare SRAM, and what it then costs. Kernels
// and the flash work side by side, so a group takes as long as the slower. For a convolution of 9,000 cycles whose
// weights take 8,000 to load, in four slices:
//
//   busy 9,000, flash 8,000, exposed 2,000     11,000 cycles; or 9,000, if the first slice was loaded beforehand
#pragma once

#include <algorithm>
#include <vector>

#include "schedule/groups.h"
#include "schedule/search/candidates.h"

namespace markeb::schedule {

// To compare candidates by: their cycles, with a guess at what neighbours hide, and a price on the flash.
int64_t Score(const GroupCost& cost, int64_t spare_bytes, const Tactic& tactic);

class Estimator {
 public:
  Estimator(const Residence& residence, Candidates candidates)
      : residence(residence),
        candidates(std::move(candidates)),
        costs_(residence.analysis.costs),
        slides_(this->candidates.all.size()) {}

  const Residence& residence;
  const Candidates candidates;

  // Fills in `group`, if it is given, with the choices that lead to this cost.
  GroupCost Evaluate(CandidateId id, int64_t spare_bytes, const Tactic& tactic, Group* group = nullptr);

 private:
  // What holding one kernel's weights through a slide changes.
  struct Hold {
    Time kernel = 0;
    int64_t size_bytes = 0;
    int64_t load_cycles = 0;
    int64_t busy_saved = 0;
    int64_t flash_saved = 0;
  };
  struct SlideCosts {
    GroupCost direct;
    std::vector<Hold> holds;  // The best for its size first.
  };

  const Striping::Kernel& StripesOf(const Candidate& candidate, Time kernel) const;
  Member MemberOf(const Candidate& candidate, Time time, const Tiles& tiles, bool buffered);
  GroupCost Whole(const Candidate& candidate, int64_t spare_bytes, const Tactic& tactic, Member& chosen);
  GroupCost Sliced(Time time, const Member& member, int64_t spare_bytes) const;
  SlideCosts Analyse(const Candidate& candidate);

  KernelCosts& costs_;
  std::vector<std::optional<SlideCosts>> slides_;  // For each candidate.
};

}  // namespace markeb::schedule
