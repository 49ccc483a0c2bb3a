// What holds for every plan of a packed graph: when each storage is alive, and where it lies if it is kept whole.
// Time is the index of a kernel.
#pragma once

#include <vector>

#include "packing/kernel.h"
#include "schedule/options.h"
#include "target/target.h"

namespace markeb::schedule {

using packing::StorageId;

struct Lifetime {
  int first_write = -1;  // -1 if it holds its value from the start.
  int last_use = -1;     // The kernel count if it must outlast them all; -1 if it needs no memory.
  int uses = 0;
};

struct Place {
  int region = target::kArenaRegion;
  Layout layout = Layout::kNhwc;
};

class Setting {
 public:
  // With a fast region, internal storages move out to the arena until no kernel has over `spill_above` bytes in it.
  Setting(const packing::PackedGraph& graph, const target::Target& target, const Options& options, int64_t spill_above);

  const packing::PackedGraph& graph;
  const target::Target& target;
  const Options& options;

  int kernel_count() const { return static_cast<int>(graph.kernels.size()); }
  // The region that budgets apply to, and that holds rings and buffered weights.
  int sram_region() const { return target.HasFastRegion() ? target::kFastRegion : target::kArenaRegion; }
  bool CanBufferWeights() const { return options.buffer_weights && target.constant_port != target.cache_port; }

  const Lifetime& life(StorageId id) const { return lives_[id.index]; }
  Range LiveRange(StorageId id) const;
  const Place& place(StorageId id) const { return places_[id.index]; }
  // Bricks move in longer bursts, but pad the depth.
  Layout PreferredLayout(StorageId id, int region) const;
  int64_t WholeBytes(StorageId id) const;
  int64_t SramBytes(StorageId id) const { return place(id).region == sram_region() ? WholeBytes(id) : 0; }
  bool IsSpilled(StorageId id) const {
    return graph.storage(id).role == packing::Role::kInternal && place(id).region != sram_region();
  }
  bool spills() const { return spills_; }

  // Alive between `kernel` and the one before it: in SRAM, in any memory, and moved out of the SRAM.
  int64_t SramAcross(int kernel) const { return sram_across_[kernel]; }
  int64_t BytesAcross(int kernel) const { return bytes_across_[kernel]; }
  int64_t SpilledAcross(int kernel) const { return spilled_across_[kernel]; }
  // In SRAM and last used by `kernel`.
  int64_t SramFreedBy(int kernel) const { return sram_freed_[kernel]; }
  // Nothing can be fetched ahead for such a kernel.
  bool StartsSegment(int kernel) const {
    return kernel == 0 || graph.kernels[kernel - 1].engine == packing::Engine::kCpu;
  }
  // The first kernel that may share a cascade with `kernel`.
  int EarliestInCascade(int kernel) const { return earliest_[kernel]; }

 private:
  void FindLifetimes();
  void ChoosePlaces();
  void Spill(int64_t spill_above);
  void MatchLayouts();
  void SumLiveBytes();
  void FindCascadeBounds();

  std::vector<Lifetime> lives_;
  std::vector<Place> places_;
  std::vector<int64_t> sram_across_;
  std::vector<int64_t> bytes_across_;
  std::vector<int64_t> spilled_across_;
  std::vector<int64_t> sram_freed_;
  std::vector<int> earliest_;
  bool spills_ = false;
};

}  // namespace markeb::schedule
