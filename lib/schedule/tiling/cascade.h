// Plays a slide: which tile each kernel computes in each round, and which lines of each storage are alive then. Rings,
// overlaps and the steps themselves all come from it, so the search and the plan cannot disagree.
//
// The last kernel sets the pace, and each one before it runs as late as its readers allow. That depends only on what
// follows it, so a cascade grows backwards one kernel at a time, and rounds are numbered backwards too.
//
//   round                   4    3    2    1    0
//   a = 1x1 conv, row       0    1    2    3    -
//   y = 3x3 conv, row       -    0    1    2    3
//   live rows of a         0-1  0-2  0-3  1-4  2-4      so its demand is 3 lines, carried between rounds
#pragma once

#include <span>
#include <vector>

#include "schedule/tiling/bundle.h"
#include "schedule/tiling/liveness.h"
#include "schedule/tiling/sweep.h"

namespace markeb::schedule {

// What must exist of a storage at one time.
struct Demand {
  int64_t lines = 1;
  bool carried = false;  // Some lines live on from one round into the next.
};

class Cascade {
 public:
  // A storage that the cascade touches. Each vector has an entry for every round, and one more for the start.
  struct Track {
    StorageId storage;
    std::vector<int32_t> wanted;  // The lines that readers need by the end of the round.
    std::vector<int32_t> low;     // The first line that this round or a later one touches.
    std::vector<int32_t> high;    // The end of the lines touched by the end of the round.
    double lines_per_round = 0;
    Time last_reader = kBeforeStart;
    int writers = 0;
    bool in_bundle = false;  // Each round then writes all the lines that it reads.

    // Counted in the direction of travel.
    Range LiveLines(size_t round) const;
    Demand Measure() const;
  };

  Cascade(const Liveness& liveness, Sweeps& sweeps)
      : liveness_(liveness), sweeps_(sweeps), slots_(liveness.graph.storages.size(), kNoSlot) {}

  // Starts again with no kernels, at `end`.
  void Reset(Time end, const Slide& slide);
  void Prepend();

  Range kernels() const { return kernels_; }
  const Slide& slide() const { return slide_; }
  int rounds() const { return rounds_; }
  std::span<const Track> tracks() const { return {tracks_.data(), track_count_}; }
  const Track& TrackOf(StorageId storage) const { return tracks_[slots_[storage.index]]; }

  // A cascade cannot start inside one.
  const Bundle& BundleOf(Time kernel) const { return StageOf(kernel).bundle; }

  // With all its channels.
  std::optional<Box> TileIn(Time kernel, int round) const;
  Tiles TilesOf(Time kernel) const;

 private:
  static constexpr int kNoSlot = -1;

  // What one kernel does. Each vector has an entry for every round, and one more for the start.
  struct Stage {
    Bundle bundle;
    std::vector<int32_t> from;  // The first band that this round or a later one computes.
    std::vector<int32_t> done;  // The end of the bands done by the end of the round.
  };

  const Stage& StageOf(Time kernel) const { return stages_[kernels_.end - 1 - kernel]; }
  const Sweep& SweepOf(Time kernel) const { return sweeps_.Of(KernelAt(kernel), slide_.axis, slide_.direction); }
  Range BandsIn(Time kernel, int round) const;
  Track& Open(StorageId storage);
  double Advance(const Sweep& sweep, Stage& stage);
  double Repeat(const Sweep& sweep, Stage& stage);
  Track& Touch(const OperandSweep& sweep, const Stage& stage, bool reads);

  const Liveness& liveness_;
  Sweeps& sweeps_;
  Range kernels_;
  Slide slide_;
  int rounds_ = 0;

  // Grown but never shrunk, to keep their memory between resets.
  std::vector<Stage> stages_;  // From the last kernel back.
  std::vector<Track> tracks_;
  size_t track_count_ = 0;
  std::vector<int> slots_;  // For each storage, its track.
};

}  // namespace markeb::schedule
