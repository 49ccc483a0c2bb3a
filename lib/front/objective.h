// Which plan the user gets. Only this and its callers read the goal and the budgets.
//
//   SRAM      20 KB   22 KB   40 KB   64 KB   128 KB
//   cycles    900     500     400     399     380
//                     Size    Performance     a budget of 128 KB
//
// Size spends a few bytes where they save much time or flash. Performance stays within plain execution, here 64 KB,
// and gives back what buys next to nothing.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "front/ladder.h"
#include "front/request.h"
#include "schedule/summary.h"

namespace markeb::front {

// The index of the plan for the request's goal or its `budget_bytes`, or nothing if none fits.
std::optional<size_t> Pick(std::span<const Cost> plans, const Request& request, int64_t plain_bytes);

// Halving the flash is worth 4% more cycles.
double PriceOfTime(int64_t cycles, int64_t flash_bytes);

// The plans that some budget gives, from the smallest.
std::vector<schedule::FrontPoint> FrontOf(std::span<const Cost> plans);

// For a plan of `cycles`: the least budget that saves most of what any could, if that is much.
std::optional<schedule::FrontPoint> WorthwhileBudget(std::span<const schedule::FrontPoint> front, int64_t cycles);

}  // namespace markeb::front
