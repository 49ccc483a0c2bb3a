// Gives every storage of a route its buffer and its address. The addresses also decide which way a slide runs, since an
// output that lies over its input must start at its own end:
//
//   0                     high          0                     high
//        | input, read ->    |          |    <- input, read |
//   | output, written -> |                   |  <- output, written |
//   forward                             backward
#pragma once

#include <vector>

#include "memory/allocator.h"
#include "schedule/groups.h"
#include "schedule/place/residence.h"
#include "schedule/plan.h"

namespace markeb::schedule {

struct Arrangement {
  const Residence* residence = nullptr;
  Route route;  // With the direction of each slide.
  std::vector<Buffer> buffers;
  std::vector<int64_t> overlap_bytes;  // For each group.
  int64_t sram_bytes = 0;              // What it takes, with room for the route's weight buffers,
  int64_t capacity_bytes = 0;          // and what loads may fill.
};

// The allocator stops searching once the SRAM in use is within `goal_bytes`. The result may be over that. An arena
// that is not the SRAM is made as small as it can be.
StatusOr<Arrangement> Arrange(const Residence& residence, Route route, int64_t goal_bytes, memory::Effort effort,
                              const Context& context);

}  // namespace markeb::schedule
