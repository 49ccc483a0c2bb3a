// The row-by-row model of a run of kernels, forks included. Ring heights, overlap distances and the steps themselves
// all come from it, so the search and the plan cannot disagree.
//
// A cascade runs in rounds: in each, every kernel computes its next stripe, which may be empty. The last kernel sets
// the pace, and each one before it runs as late as its readers allow. That depends only on what follows it, so a
// cascade grows backwards one kernel at a time, and rounds are numbered backwards too: round 0 runs last.
#pragma once

#include <optional>
#include <vector>

#include "schedule/row_map.h"
#include "schedule/setting.h"

namespace markeb::schedule {

// A storage of which only a few rows exist at a time.
struct Ring {
  StorageId storage;
  Layout layout = Layout::kNhwc;
  int64_t rows = 0;
  // Nothing is carried from one round to the next. It never wraps, and other such rings can take turns with it.
  bool emptied = false;
  int64_t size_bytes = 0;
};

// An output that takes the place of an input as that is used up.
struct Reuse {
  StorageId input;
  StorageId output;
  int64_t lead_bytes = 0;  // How far ahead of the input the output must start, against the direction of travel.
  bool in_place = false;   // Each element is written exactly where it was read.
  int64_t saved_bytes = 0;
};

struct Stripes {
  int32_t count = 0;
  int32_t most_rows = 0;
};

class Cascade {
 public:
  Cascade(const Setting& setting, RowMaps& maps)
      : setting_(setting), maps_(maps), slots_(setting.graph.storages.size(), -1) {}

  // Starts again with `last` alone, which does `pace` bands in each round.
  void Start(int last, double pace, Direction direction = Direction::kTopDown);
  void Prepend();
  void GrowTo(int first);

  int first() const { return first_; }
  int rounds() const { return rounds_; }
  double fastest_pace() const { return fastest_pace_; }
  Range BandsIn(int kernel, int round) const;
  Stripes StripesOf(int kernel) const;

  const std::vector<Ring>& rings() const { return rings_; }
  // The height of a ring for a storage's live rows, and whether any are carried over, in no particular layout.
  Ring Measure(StorageId storage) const;
  // The live rows of `storage` during `round`, counted in the direction of travel.
  Range LiveRows(StorageId storage, int round) const;

  // The reuse that saves most.
  std::optional<Reuse> BestReuse() const;
  Reuse ReuseOf(StorageId input, StorageId output) const;
  // The SRAM in use at the worst moment, weights and reuse aside.
  int64_t SramBytes() const;
  int64_t ring_bytes() const { return carried_bytes_; }

 private:
  // Each vector has an entry for every round, and one more for the start.
  struct Track {
    StorageId storage;
    std::vector<int32_t> demand;  // The rows that readers need by the end of the round.
    std::vector<int32_t> low;     // The first row that this round or a later one touches.
    std::vector<int32_t> high;    // The end of the rows touched by the end of the round.
    double rows_per_round = 0;
    int last_reader = -1;
    int writers = 0;
  };

  Track& TrackOf(StorageId storage);
  const Track& Existing(StorageId storage) const { return tracks_[slots_[storage.index]]; }
  double Advance(const RowMap& map, std::vector<int32_t>& done);
  void Touch(const Sweep& sweep, const std::vector<int32_t>& done, bool reads);
  void ConsiderRing(StorageId storage);
  bool WritesWhereItReads(StorageId input, StorageId output) const;

  const Setting& setting_;
  RowMaps& maps_;
  Direction direction_ = Direction::kTopDown;
  int first_ = 0;
  int last_ = 0;
  int rounds_ = 0;
  double pace_ = 1;
  double fastest_pace_ = 0;

  // Grown but never shrunk, to keep their memory between starts.
  std::vector<std::vector<int32_t>> done_;  // [last - kernel][round]: bands done by the end of the round.
  std::vector<Track> tracks_;
  size_t track_count_ = 0;
  std::vector<int> slots_;  // For each storage, its track.

  std::vector<Ring> rings_;
  int64_t whole_bytes_ = 0;
  int64_t carried_bytes_ = 0;
  std::vector<int64_t> emptied_bytes_;  // [last - kernel]
};

}  // namespace markeb::schedule
