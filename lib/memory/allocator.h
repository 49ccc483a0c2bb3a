// Live ranges in, offsets out.
#pragma once

#include "memory/problem.h"
#include "support/context.h"

namespace markeb::memory {

enum class Effort : uint8_t { kQuick, kThorough };

// Places greedily and, only if that ends above `goal_bytes`, searches for a bounded number of steps. Returns the lowest
// placement found, which may still be above the goal.
StatusOr<std::vector<int64_t>> Allocate(const Problem& problem, int64_t goal_bytes, Effort effort,
                                        const Context& context);

}  // namespace markeb::memory
