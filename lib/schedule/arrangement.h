// Gives every storage of a route its buffer and its address.
#pragma once

#include <vector>

#include "schedule/plan.h"
#include "schedule/search.h"

namespace markeb::schedule {

struct Arrangement {
  Route route;
  std::vector<Buffer> buffers;
  // For each group. The addresses decide the direction: an output that lies over its input must start at its own end.
  std::vector<Direction> directions;
  std::vector<int64_t> overlap_bytes;
  int64_t sram_bytes = 0;  // Room for the route's weight buffers included.
};

// The allocator stops searching once the SRAM in use is within `goal_bytes`. Offsets count from each region's start.
StatusOr<Arrangement> Arrange(const Setting& setting, const Candidates& candidates, RowMaps& maps, Route route,
                              int64_t goal_bytes, const Context& context);

// Sets `cascade` to the rounds of a candidate on the NPU.
void Replay(const Candidates& candidates, const Candidate& candidate, RowMaps& maps, Direction direction,
            Cascade& cascade);

}  // namespace markeb::schedule
