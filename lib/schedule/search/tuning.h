// The scheduler's tuned numbers.
#pragma once

#include <cstdint>

#include "schedule/tiling/nest.h"

namespace markeb::schedule::tuning {

inline constexpr int64_t kMostBands = 256;
inline constexpr int64_t kLongestCascade = 48;
inline constexpr int64_t kLongestWithSpills = 16;
inline constexpr Pace kPaces[] = {{1, 4}, {1, 2}, {1},  {2},  {3},  {4},   {6},  {8},
                                  {12},   {16},   {24}, {32}, {64}, {128}, {256}};
inline constexpr int64_t kMostRounds = 130;
inline constexpr int64_t kMostRoundsWithSpills = 33;
inline constexpr int64_t kManyKernels = 400;
inline constexpr int64_t kLargeKernelCount = 2000;

inline constexpr int64_t kKneeBytes = 4096;
inline constexpr double kSramPrice = 0.06;
inline constexpr double kBudgetedSramPrice = 0.003;
inline constexpr int64_t kSmallSramBytes = 16384;

// Typical bytes for an operation after another kernel's, for one after its own kernel's, and for a load and its wait.
inline constexpr int64_t kKernelCommandBytes = 110;
inline constexpr int64_t kRepeatCommandBytes = 32;
inline constexpr int64_t kLoadCommandBytes = 48;
inline constexpr int64_t kCommandBytesPerCycle = 2;

}  // namespace markeb::schedule::tuning
