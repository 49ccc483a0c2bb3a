// The ways to run each stretch of kernels that are worth considering, with the SRAM that each needs.
#pragma once

#include <vector>

#include "schedule/cascade.h"
#include "support/context.h"

namespace markeb::schedule {

// What the candidates with one last kernel and one pace have in common.
struct Trial {
  double pace = 1;
  std::vector<Stripes> stripes;  // [last - kernel]
  // [last - kernel]: the layout of the ring that the kernel is the first to write, if there is one.
  std::vector<std::optional<Layout>> ring_layouts;
};

struct Candidate {
  int first = 0;
  int last = 0;
  int trial = -1;          // -1: one kernel, in one piece.
  int64_t sram_bytes = 0;  // Everything alive, weights aside.
  // With this much SRAM its kernels run at least as well one by one.
  int64_t pointless_from_bytes = 0;
  int64_t overlap_bytes = 0;  // What it saves by overlapping other than in place.
};

struct Candidates {
  std::vector<Trial> trials;
  std::vector<Candidate> all;      // In order of `last`.
  int64_t smallest_bytes = 0;      // Of the best way through all the kernels.
  int64_t unoverlapped_bytes = 0;  // Of that, with no overlap but in place.
  int64_t unstriped_bytes = 0;     // Of running each in one piece.
  int64_t plain_bytes = 0;         // Of that, with a buffer for weights.
};

// No candidate in stripes needs more than `most_bytes`.
StatusOr<Candidates> FindCandidates(const Setting& setting, RowMaps& maps, int64_t most_bytes, const Context& context);

}  // namespace markeb::schedule
