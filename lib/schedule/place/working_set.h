// The memory that a nest needs: which of its storages become rings, and which output may take an input's place. It
// grows backwards with its cascade, so the search learns about every first kernel in one pass.
//
//   x -> conv -> a -> 3x3 conv -> y, a row at a time; x and y are 32 rows of 256 bytes, and a is 32 rows of 1,024
//
//   x, y   whole                    16,384
//   a      a ring of 3 rows          3,072
//   y      over x, with no lead     -8,192    row r of x is used up before row r of y is written
#pragma once

#include <optional>
#include <vector>

#include "schedule/place/residence.h"
#include "schedule/tiling/cascade.h"

namespace markeb::schedule {

struct RingNeed {
  StorageId storage;
  Layout layout = Layout::kNhwc;
  // A ring that carries nothing never wraps, and other such rings can take turns with it.
  Demand demand;
  int64_t size_bytes = 0;
  int64_t channels = 0;
  StorageId heir;  // The ring, if any, that its last reader writes over it, element for element.
};

// An output that takes the place of an input as that is used up.
struct Reuse {
  StorageId input;
  StorageId output;
  int64_t lead_bytes = 0;  // How far ahead of the input the output must start, against the direction of travel.
  bool in_place = false;   // Each element is written exactly where it was read.
  int64_t saved_bytes = 0;
};

// Rings and leads count rows, the only lines that lie one after another in memory. So its slides go along rows.
class WorkingSet {
 public:
  explicit WorkingSet(const Residence& residence)
      : residence_(residence), liveness_(residence.liveness), cascade_(liveness_, residence.analysis.sweeps) {}

  // Starts again with no kernels, at `end`.
  void Reset(Time end, const Slide& slide);
  void Prepend();
  // Starts again with all of a nest that runs on the NPU.
  void Play(const Nest& nest);

  const Cascade& cascade() const { return cascade_; }
  const std::vector<RingNeed>& rings() const { return rings_; }
  // With the rows that it takes to wrap only where the hardware can.
  Demand DemandOf(StorageId storage) const;

  // When a ring that carries nothing is in use, in each round.
  Range WithinRound(StorageId storage) const;

  // The reuse that saves most, and in SRAM if there is one.
  std::optional<Reuse> BestReuse() const;
  Reuse ReuseOf(StorageId input, StorageId output) const;
  // The SRAM in use at the worst moment, weights and reuse aside.
  int64_t SramBytes() const;
  int64_t carried_bytes() const { return carried_bytes_; }

 private:
  void ConsiderRing(StorageId id);
  StorageId HeirOf(const RingNeed& ring) const;
  // If the two have one layout.
  bool WritesWhereItReads(StorageId input, StorageId output, Layout layout) const;

  const Residence& residence_;
  const Liveness& liveness_;
  Cascade cascade_;
  std::vector<RingNeed> rings_;
  int64_t whole_bytes_ = 0;
  int64_t carried_bytes_ = 0;
  std::vector<int64_t> emptied_bytes_;  // Of the other rings, at each kernel from the last back.
};

}  // namespace markeb::schedule
