// The scheduler's tuned numbers. A figure in brackets is what is lost without the rule, in the worst of some 300
// compiles of the benchmark's models: "36% of the cycles" is that many more, and "23 times the arena" that much larger.
// docs/scheduling.md says how to measure a change.
#pragma once

#include <cstdint>

#include "schedule/tiling/nest.h"

namespace markeb::schedule::tuning {

// ---- Which nests are tried. The limits save compile time.
// Bands along one axis of a kernel, and kernels in a cascade: enough for a softmax and the operators around it.
// With no limit on the length, compiling takes three times as long, for 0.6% of the arena on average.
inline constexpr int64_t kMostBands = 256;
inline constexpr int64_t kLongestCascade = 48;
// Idle rounds let the kernels before a stride take shorter stripes (18% of the arena).
inline constexpr Pace kPaces[] = {{1, 2}, {1}, {2}, {3}, {4}, {6}, {8}, {12}, {16}, {24}, {32}, {64}, {128}, {256}};
inline constexpr int64_t kMostRounds = 130;
// Once maps are spilled, a cascade only saves traffic, so the search is coarse. A full one takes up to 7 times as long,
// for 0.4% of the cycles on average.
inline constexpr int64_t kLongestWithSpills = 16;
inline constexpr int64_t kMostRoundsWithSpills = 33;
// Halvings of a kernel's depth that are priced, from the first that fits (36% of the cycles with only one).
inline constexpr int kSliceDepthsTried = 3;

// ---- Where maps live.
// Bricks may add one part in this many to a map: in SRAM (4% of the cycles), and outside it, where bytes are cheap and
// short bursts dear (48% of the cycles with the SRAM's rule there).
inline constexpr int64_t kSramBrickPadding = 8;
inline constexpr int64_t kArenaBrickPadding = 2;
// Eighths of a dedicated SRAM above which maps are spilled: so that whole maps just fit (29% of the cycles), or so that
// cascades must make up the difference (9%).
inline constexpr int64_t kSpillEighths[] = {7, 12};

// ---- Sizes that are not known yet.
// Typical bytes of commands: for an operation after another kernel's, after its own kernel's, and for a load.
inline constexpr int64_t kKernelCommandBytes = 110;
inline constexpr int64_t kRepeatCommandBytes = 32;
inline constexpr int64_t kLoadCommandBytes = 48;
// For any step, to the prefetcher's clock. With 110 it loads too little (7% of the cycles).
inline constexpr int64_t kStepCommandBytes = 80;
// Blocks of an operation that typically run beside the next one's first (22% of the cycles).
inline constexpr double kOverlappedBlocks = 2;
// A buffer for weights exceeds their estimated size by one part in this many (36% of the cycles).
inline constexpr int64_t kReserveParts = 24;
// Encoding can add a ninth bit.
inline constexpr int64_t kMostBitsPerWeight = 9;
// Eighths of the raw size of the weights that leave room for all of them, however they encode (2.2 times the cycles).
inline constexpr int64_t kRoomyWeightEighths = 10;

// ---- What the search prefers. Flash has a price, in bytes for one cycle (files of 7.6 and of 1.6 times the size).
inline constexpr int64_t kCommandBytesPerCycle = 2;
inline constexpr int64_t kWeightBytesPerCycle = 4;
// A group pays one more cycle for this many of the flash's, which later loads could have used (26% of the cycles), and
// for this many of its kernels', which tells apart groups that the flash bounds (24% of the arena).
inline constexpr int64_t kFlashCyclesPerCycle = 4;
inline constexpr int64_t kBusyCyclesPerCycle = 8;
// The share of a first load that is expected to be waited for: with SRAM to spare, and with none (26% of the cycles).
inline constexpr double kExposedWithRoom = 0.1;
inline constexpr double kExposedByCrowding = 0.8;
// One part in this many of a load is hidden behind other work.
inline constexpr int64_t kHiddenLoadParts = 2;
// The share of free SRAM that loads manage to fill, in quarters (5% of the cycles).
inline constexpr int64_t kFilledQuarters = 3;

// ---- Loads.
// Weights that are read once arrive early in this many pieces (13% of the cycles), of at least this size (12% of the
// arena), unless they take under one part in this many of the free SRAM (5% of the cycles).
inline constexpr int64_t kEarlyPieces = 3;
inline constexpr int64_t kSmallestEarlyPieceBytes = 1024;
inline constexpr int64_t kUncutParts = 4;
// Changes of the free space that one load looks back over. It bounds the time that long skip connections take.
inline constexpr int kLookBack = 96;

// ---- The front.
// Its sizes start one part in 12 above the smallest, where it is steep (33% of the arena), and go on by one in 5.
inline constexpr int64_t kFirstStepParts = 12;
inline constexpr int64_t kFirstStepBytes = 1024;
inline constexpr int64_t kStepParts = 5;
inline constexpr int64_t kStepBytes = 2048;
// From this many times the unstriped size, only weights fill the SRAM. The front is flat there, and the steps longer.
inline constexpr int64_t kFlatAbove = 2;
inline constexpr int64_t kFlatStepParts = 2;
// SRAM that saves under one part in this many of the cycles buys nothing (20% of the arena).
inline constexpr int64_t kNegligibleParts = 500;
// Percentages of a size within which routes are sought, until one can be allocated. Below the smallest plan every
// kernel runs as leanly as it can, which is slow, so the first steps are short (51% of the cycles without 94).
inline constexpr int64_t kTighteningPercent[] = {100, 97, 94, 88, 70};
// The allocator searches its hardest within one part in this many of the smallest plan (35% of the cycles).
inline constexpr int64_t kTightParts = 8;
// Points of the front that are placed and timed (19% of the cycles with only one).
inline constexpr int kFinalists = 2;
// Above this many kernels the first finalist is taken, to save compile time.
inline constexpr int64_t kLargeKernelCount = 2000;

// ---- The goals. These are choices of policy.
// Size may spend this much over the smallest plan.
inline constexpr int64_t kKneeBytes = 4096;
inline constexpr int64_t kKneeEighths[] = {1, 2, 4, 6, 8};  // Of that, which it tries.
// To Size, halving the cycles is worth one part in this many of the smallest plan, and at least these bytes.
inline constexpr int64_t kHalvingParts = 2;
inline constexpr int64_t kHalvingBytes = 2 * kKneeBytes;
// Plain execution has a buffer for weights: one part in 4 of the maps, or 5 KiB, or 3 slices of 16 channels.
inline constexpr int64_t kPlainBufferParts = 4;
inline constexpr int64_t kPlainBufferBytes = 5120;
inline constexpr int64_t kPlainSlices = 3;
// Performance may always take this much.
inline constexpr int64_t kSmallSramBytes = 16384;
// The share of the cycles that all the allowed SRAM is worth: without a budget (23 times the arena), and with one
// (2.8 times the dedicated SRAM).
inline constexpr double kSramPrice = 0.084;
inline constexpr double kBudgetedSramPrice = 0.003;

}  // namespace markeb::schedule::tuning
