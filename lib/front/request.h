// What the user wants of the plan.
#pragma once

#include <cstdint>
#include <optional>

namespace markeb::front {

enum class Goal : uint8_t { kPerformance, kSize };

struct Request {
  Goal goal = Goal::kPerformance;
  // Of SRAM: the fast region if the target has one, else the arena. It is met with the fastest plan that fits.
  std::optional<int64_t> budget_bytes;
  bool allow_over_budget = false;      // Warn and take the smallest plan, instead of failing.
  std::optional<int64_t> arena_bytes;  // As `budget_bytes`, for region 1 in whatever memory.
  // These bind model::BoardUse. The first is met with the fastest plan that fits too.
  std::optional<int64_t> board_sram_bytes;
  std::optional<int64_t> flash_bytes;
  bool resident_weights = false;  // They take what the limits leave.
};

}  // namespace markeb::front
