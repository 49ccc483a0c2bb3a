// Which lines of each storage a kernel touches as it advances along an axis, tabulated from Footprint. It advances in
// bands, which are single lines unless the map is very long or the kernel cannot stop at every line. Going backward,
// bands and lines both count from the far end, so nothing else needs to know the direction.
//
// The input of a padded 3x3 convolution, along 4 rows:
//
//   bands done     0  1  2  3  4
//   pending_from   0  0  1  2  kNoLine
//   touched_to     0  2  3  4  4
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "packing/kernel.h"
#include "schedule/tiling/nest.h"

namespace markeb::schedule {

inline constexpr int32_t kNoLine = std::numeric_limits<int32_t>::max();

struct OperandSweep {
  packing::StorageId storage;
  std::vector<int32_t> pending_from;  // The first line that the remaining bands touch.
  std::vector<int32_t> touched_to;    // The end of the lines touched so far.
  double lines_per_band = 0;          // 0 if every band touches the same lines.
};

struct Sweep {
  Axis axis = Axis::kRows;
  Direction direction = Direction::kForward;
  int32_t bands = 1;
  int64_t band_lines = 1;
  std::vector<OperandSweep> reads;  // Constants aside.
  OperandSweep write;
  std::vector<int32_t> bands_to_complete;  // Indexed by a count of lines, less the first line written.

  // How many bands must be done before nothing more is written to the first `lines` lines.
  int32_t BandsToComplete(int32_t lines) const {
    const int64_t index = int64_t{lines} - write.pending_from[0];
    if (index <= 0) return 0;
    return index < std::ssize(bands_to_complete) ? bands_to_complete[index] : bands;
  }
  // The part of a result of `shape` that these bands cover.
  Box BoxOf(const Hwc& shape, Range some_bands) const;
};

// Whether one operation may cross the end of a ring in `operand`, or in its output if that is empty. Other tiles are
// cut there.
bool MayWrap(const packing::Kernel& kernel, std::optional<size_t> operand);

// Builds each table when it is first asked for.
class Sweeps {
 public:
  explicit Sweeps(const packing::PackedGraph& graph);

  const Sweep& Of(KernelId kernel, Axis axis, Direction direction);
  // The least height, from `rows` on, of a ring that wraps only where each kernel that uses `storage` either may
  // cross the wrap or can be cut in two.
  int64_t RingRows(packing::StorageId storage, int64_t rows);

  // Whether each kernel that uses it can be cut between any two of its rows, so that none need cross a wrap.
  bool IsUsedRowByRow(packing::StorageId storage) const { return row_by_row_[storage.index]; }

 private:
  // An operand that may not wrap within one operation, and cannot be cut between any two of its rows.
  struct Unwrapped {
    const packing::Kernel* kernel = nullptr;
    std::optional<size_t> operand;  // Empty for the output.
  };

  std::vector<int32_t> MakeRingRows(packing::StorageId storage) const;

  const packing::PackedGraph& graph_;
  std::vector<std::unique_ptr<Sweep>> sweeps_;
  // For each storage.
  std::vector<std::vector<Unwrapped>> unwrapped_;
  std::vector<std::vector<int32_t>> ring_rows_;
  std::vector<bool> row_by_row_;
};

}  // namespace markeb::schedule
