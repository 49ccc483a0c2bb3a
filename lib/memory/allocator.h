// Live ranges in, offsets out.
#pragma once

#include "memory/problem.h"
#include "support/context.h"

namespace markeb::memory {

struct Effort {
  bool thorough = true;  // In the search that moves one buffer at a time.
  bool restarts = true;  // If that fails, go on to place all the buffers afresh, in other orders.
};

// Places greedily and, only if that ends above `goal_bytes`, searches for a bounded number of steps. Returns the lowest
// placement found, which may still be above the goal.
StatusOr<std::vector<int64_t>> Allocate(const Problem& problem, int64_t goal_bytes, Effort effort,
                                        const Context& context);

}  // namespace markeb::memory
