// The region and the layout of each storage, for as long as it is kept whole. This is all that the memory modes differ
// in. With a shared SRAM the arena is the SRAM, and nothing can leave it. With a dedicated one:
//
//   x: a model input             arena, NHWC     the run-time sees it
//   a: 100 KB, read at once      SRAM, bricks
//   b: 300 KB, read much later   arena, bricks   spilled, if a and b together pass `spill_above_bytes`
#pragma once

#include <vector>

#include "schedule/analysis.h"

namespace markeb::schedule {

struct Home {
  int region = target::kArenaRegion;
  Layout layout = Layout::kNhwc;
};

class Residence {
 public:
  Residence(Analysis& analysis, int64_t spill_above_bytes);

  Analysis& analysis;
  const packing::PackedGraph& graph = *analysis.graph;
  const Liveness& liveness = analysis.liveness;

  // The region that budgets apply to, and that holds rings and buffered weights.
  int sram_region() const { return analysis.target.SramRegion(); }

  const Home& home(StorageId id) const { return homes_[id.index]; }
  Layout PreferredLayout(StorageId id, int region) const {
    return schedule::PreferredLayout(graph.storage(id), region == sram_region());
  }
  int64_t WholeBytes(StorageId id) const;
  // In its layout, if it grows or shrinks.
  std::vector<Piece> PiecesOf(StorageId id) const;
  // What it holds at some time among `kernels`.
  int64_t BytesDuring(StorageId id, Range kernels) const;
  int64_t SramBytes(StorageId id) const { return home(id).region == sram_region() ? WholeBytes(id) : 0; }
  bool IsSpilled(StorageId id) const {
    return graph.storage(id).role == packing::Role::kInternal && home(id).region != sram_region();
  }
  bool spills() const { return spills_; }

  // Alive between the kernel at `time` and the one before it: in SRAM, in any memory, and moved out of the SRAM.
  int64_t SramAcross(Time time) const { return sram_across_[time]; }
  int64_t BytesAcross(Time time) const { return bytes_across_[time]; }
  int64_t SpilledAcross(Time time) const { return spilled_across_[time]; }
  // In SRAM and last used at `time`.
  int64_t SramFreedAt(Time time) const { return sram_freed_[time]; }

 private:
  void ChooseHomes();
  void Spill(int64_t spill_above_bytes);
  void MatchLayouts();
  void SumLiveBytes();

  std::vector<Home> homes_;
  std::vector<int64_t> sram_across_;
  std::vector<int64_t> bytes_across_;
  std::vector<int64_t> spilled_across_;
  std::vector<int64_t> sram_freed_;
  bool spills_ = false;
};

}  // namespace markeb::schedule
