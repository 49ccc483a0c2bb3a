// Follows which bytes of each region hold data, and holds every access to its region's bounds.
#pragma once

#include <array>

#include "sim/byte_set.h"
#include "sim/hazards.h"
#include "sim/recorder.h"

namespace markeb::sim {

// `name` says what is accessed, for the message.
class MemoryState {
 public:
  // Its regions are at most kMaxRegionBytes.
  MemoryState(const Environment& environment, Recorder& recorder, StepBudget& budget);

  static constexpr int64_t kMaxRegionBytes = int64_t{1} << 32;

  void Read(const char* name, const Lattice& lattice);
  void Read(const char* name, const FeatureMap& map);
  void Write(const FeatureMap& map);
  // A DMA may move rubbish, as when its length is rounded up. It stays rubbish.
  void Copy(const Dma& dma);
  void LoseTables();
  void CheckOutputs();

 private:
  bool InBounds(const char* name, const Lattice& lattice);
  bool MayWrite(const char* name, const Lattice& lattice);
  void Assign(const Lattice& lattice, bool holds_data);
  std::optional<int64_t> FindRubbish(const Lattice& lattice);

  const Environment& environment_;
  Recorder& recorder_;
  StepBudget& budget_;
  std::array<int64_t, kTableRegion + 1> sizes_ = {};
  std::array<ByteSet, kTableRegion + 1> data_;
  std::array<ByteSet, kTableRegion + 1> preserved_;
};

}  // namespace markeb::sim
