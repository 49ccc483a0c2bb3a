// The scheduler's tuned numbers. A figure in brackets is what is lost without the rule, in the worst of some 300
// compiles of the benchmark's models: "36% of the cycles" is that many more, and "23 times the arena" that much larger.
// docs/scheduling.md says how to measure a change.
#pragma once

#include <cstdint>

#include "schedule/tiling/nest.h"

namespace markeb::schedule::tuning {

// ---- Which nests are tried. The limits save compile time.
// Bands along one axis of a kernel, and kernels in a cascade that may start and end anywhere: enough for a softmax and
// the operators around it. With no limit on that length, compiling takes three times as long.
inline constexpr int64_t kMostBands = 256;
inline constexpr int64_t kLongestCascade = 48;
// Idle rounds let the kernels before a stride take shorter stripes (18% of the arena).
inline constexpr Pace kPaces[] = {{1, 2}, {1}, {2}, {3}, {4}, {6}, {8}, {12}, {16}, {24}, {32}, {64}, {128}, {256}};
inline constexpr int64_t kMostRounds = 130;
// Once maps are spilled, a cascade only saves traffic, so the search is coarse. A full one takes up to 7 times as long,
// for 0.4% of the cycles on average.
inline constexpr int64_t kLongestWithSpills = 16;
inline constexpr int64_t kMostRoundsWithSpills = 33;
// More rounds are tried until about this many stripes of the largest map fit.
inline constexpr int64_t kStripesInSram = 2;
// Halvings of a kernel's depth that are priced, from the first that fits (36% of the cycles with only one).
inline constexpr int kSliceDepthsTried = 3;
// A kernel is near the peak from this share of the smallest plan.
inline constexpr int64_t kNearPeakPercent = 70;
// The dearer nests are kept up to one part in this many above the smallest plan without them.
inline constexpr int64_t kDeepSpareParts = 4;
// Longer cascades may cover the kernels this many times at one pace, and this many at all paces. Each may have this
// many rounds and tiles.
inline constexpr int64_t kLongProbeCover = 16;
inline constexpr int64_t kLongStretchCover = 4;
inline constexpr int64_t kMostLongRounds = 32;
inline constexpr int64_t kMostLongTiles = 6000;
// Bundles are split where their windows pass one part in so many of the smallest plan, in cascades that end within
// kSplittingReach kernels of the peak. That moves the peak, so it is done again.
inline constexpr int64_t kSplitParts[] = {12, 40};
inline constexpr int64_t kSplittingReach = 8;
inline constexpr int kSplittingPasses = 2;
inline constexpr int64_t kLongestBundle = 4;

// ---- Where maps live.
// A storage grows and shrinks in at most this many steps.
inline constexpr int64_t kMostPieces = 32;
// Bricks may add one part in this many to a map: in SRAM (4% of the cycles), and outside it, where bytes are cheap and
// short bursts dear (48% of the cycles with the SRAM's rule there).
inline constexpr int64_t kSramBrickPadding = 8;
inline constexpr int64_t kArenaBrickPadding = 2;
// Eighths of a dedicated SRAM above which maps are spilled: so that whole maps just fit (29% of the cycles), or so that
// cascades must make up the difference (9%).
inline constexpr int64_t kSpillEighths[] = {7, 12};

// An output in a slow arena may be made in the dedicated SRAM first, up to this size. A copy moves a byte a cycle for
// this many of the NPU's MACs.
inline constexpr int64_t kMostCopiedOutBytes = int64_t{96} * 1024;
inline constexpr int64_t kMacsPerCopiedByte = 64;

// ---- Sizes that are not known yet.
// Typical bytes of commands: for an operation after another kernel's, after its own kernel's, and for a load.
inline constexpr int64_t kKernelCommandBytes = 110;
inline constexpr int64_t kRepeatCommandBytes = 32;
inline constexpr int64_t kLoadCommandBytes = 32;
// For each further link of a chain, which must set its registers afresh, and the next operation again.
inline constexpr int64_t kLinkCommandBytes = 220;
// More than that, for the first operation of a stream, which must write every register.
inline constexpr int64_t kOpeningCommandBytes = 180;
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
// Of each cycle by which the flash falls short of the lead that later kernels want, the eighths that they will wait.
inline constexpr int64_t kLeadEighths = 7;
// Slices are halved until this many depths in a row have gained nothing.
inline constexpr int kMostSliceMisses = 2;
// Changes of the free space that one load looks back over. It bounds the time that long skip connections take.
inline constexpr int kLookBack = 96;

// ---- The front.
// Sizes of SRAM that are planned, at most. Planning more also stops once the work passes this many times that of the
// first plan, or kLeastWork, in steps of a plan. Encoding so many weights takes as long as one step.
inline constexpr int64_t kMostSizes = 24;
inline constexpr int64_t kWorkMultiple = 3;
inline constexpr int64_t kLeastWork = 20'000;
inline constexpr int64_t kWeightsPerStep = 500;
// Other tactics are tried if the first plan took no more work than this. In larger plans, chance evens out.
inline constexpr int64_t kMostWorkForTactics = 4000;
// Nothing is planned between two sizes that differ by under this share, in bytes or in cycles.
inline constexpr double kClosestShare = 0.01;
// What a gap below plain execution is taken to hide, in cycles, for each doubling of the size across it.
inline constexpr double kLuckShare = 0.03;
// Budgets are likelier near the smallest plan: up to twice its size, a gap in the front counts this many times.
inline constexpr double kKneeWeight = 4;
// The size that most dedicated SRAMs have, and one below which few do.
inline constexpr int64_t kUsualFastBytes = int64_t{384} * 1024;
inline constexpr int64_t kTinyFastBytes = 16384;
// Near the smallest plan, each size gets a second plan that saves flash, if commands are over one part in this many of
// the first one's.
inline constexpr int64_t kHeavyCommandParts = 3;
// At a landmark, a form is planned too if its estimate is within one part in this many of the best.
inline constexpr int64_t kRivalParts = 8;
// SRAM that saves under one part in this many of the cycles buys nothing (20% of the arena).
inline constexpr int64_t kNegligibleParts = 500;
// Nor does a plan that only saves under one part in this many of the flash.
inline constexpr int64_t kNegligibleFlashParts = 50;
// Combinations of the subgraphs' plans that are kept.
inline constexpr int64_t kMostPoints = 64;
// Percentages of a size within which routes are sought, to compare their estimates.
inline constexpr int64_t kRoutePercent[] = {100, 90, 80, 70};
// Percentages of a size within which routes are sought, until one can be allocated. Below the smallest plan every
// kernel runs as leanly as it can, which is slow, so the first steps are short (51% of the cycles without 94).
inline constexpr int64_t kTighteningPercent[] = {97, 94, 88, 70};
// The allocator searches its hardest within one part in this many of the smallest plan (35% of the cycles).
inline constexpr int64_t kTightParts = 16;
// Each leaner graph cuts its large maps into pieces of one part in so many of the smallest plan so far. Only fast
// forms are undone once that plan is within one part in kAtFloorParts of the inputs or the outputs.
inline constexpr int64_t kPieceParts = 32;
inline constexpr int kMostLeanerGraphs = 3;
// Only the last resort follows those, or one with more kernels than this and than twice the first graph.
inline constexpr int64_t kMostLeanerKernels = 1000;
// A concatenation's early pieces may be copied if it takes over one part in this many of the smallest plan.
inline constexpr int64_t kWaitingParts = 5;
// A form is kept if it lowers the smallest plan by one part in this many.
inline constexpr int64_t kLeanerParts = 32;
// It must also save more than TFLite Micro needs for its further CPU operators, at about this much each.
inline constexpr int64_t kCpuOperatorBytes = 240;
inline constexpr int64_t kAtFloorParts = 16;

// ---- The goals. These are choices of policy.
// Size counts memory as if this much more were always there, so that tiny models do not give much time for a few bytes.
inline constexpr int64_t kFirmwareBytes = 2048;
// Nor does it give SRAM to make a file smaller than this.
inline constexpr int64_t kModestFlashBytes = int64_t{144} * 1024;
// To Size, a byte of dedicated SRAM counts as this many of the arena.
inline constexpr int64_t kFastByteWeight = 4;
// Plain execution has a buffer for weights: one part in 4 of the maps, or 5 KiB, or 3 slices of 16 channels.
inline constexpr int64_t kPlainBufferParts = 4;
inline constexpr int64_t kPlainBufferBytes = 5120;
inline constexpr int64_t kPlainSlices = 3;
// Performance may always take this much.
inline constexpr int64_t kSmallSramBytes = 16384;
// The share of the cycles that all the SRAM which Performance may take is worth.
inline constexpr double kSramPrice = 0.03;
// A budget is suggested if it saves over this much of the cycles, and this much of what the largest would.
inline constexpr int64_t kWorthwhilePercent = 10;
inline constexpr int64_t kMostOfTheGainPercent = 80;

}  // namespace markeb::schedule::tuning
