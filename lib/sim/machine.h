// The state of a run: memory, and what bounds and comments on the work. Values move in and out as dense patches.
#pragma once

#include <array>
#include <vector>

#include "sim/footprint.h"
#include "sim/recorder.h"
#include "sim/simulator.h"

namespace markeb::sim {

// The values of a box of a feature map, as [y][x][c].
template <typename T>
struct Patch {
  Box box;
  std::vector<T> values;

  void Reset(const Box& new_box, T value = 0) {
    box = new_box;
    values.assign(box.size.Elements(), value);
  }
  // Takes the coordinates of the map, and points at the box's first channel.
  const T* At(int64_t y, int64_t x) const {
    return values.data() + ((y - box.begin.h) * box.size.w + x - box.begin.w) * box.size.c;
  }
};

using Values = Patch<int64_t>;

class Machine {
 public:
  Machine(const target::Npu& npu, const Regions& regions, const RunOptions& options, const Context& context);

  const target::Npu& npu() const { return npu_; }
  bool is_u85() const { return npu_.isa == target::Isa::kU85; }

  // Starts the operation at `offset`, which is the share `done` of the stream.
  void MoveTo(int64_t offset, double done);
  // To be called before each piece of work; it also reports progress.
  Status Charge(int64_t work);
  // Notes, once for a run, that some value met behaviour that is not known.
  void NoteUnknown(const char* what);
  Findings TakeFindings() { return recorder_.Take(); }

  // The calls below take only what has passed these.
  Status CheckRead(const Lattice& lattice) const;
  Status CheckWrite(const Lattice& lattice) const;

  ByteSpan View(const Span& span) const;
  // Reads `box` of a map in memory, less its zero point.
  template <typename T>
  void Load(const FeatureMap& map, const Box& box, Patch<T>& patch) const;
  // Stores the low bits of a part of the kernel's result, and scrambles the spare channels of its bricks.
  void Store(const Kernel& kernel, const Values& result);
  Status Copy(const Dma& dma);
  void ScrambleTables();

 private:
  void ScrambleSpareLanes(const FeatureMap& map, const Box& box);

  const target::Npu& npu_;
  const Context& context_;
  std::array<uint8_t, target::kTableMemoryBytes> tables_ = {};
  std::array<ByteSpan, kTableRegion + 1> readable_;
  std::array<std::span<uint8_t>, kTableRegion + 1> writable_;
  uint64_t seed_;
  StepBudget budget_;
  int64_t work_since_report_ = 0;
  double done_ = 0;
  Recorder recorder_;
  std::vector<const char*> noted_;
  Values reordered_;
};

}  // namespace markeb::sim
