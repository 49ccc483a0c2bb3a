// Which rows of each storage a kernel touches as it advances, tabulated from Footprint. A kernel advances in bands of
// rows. Going bottom-up, bands and storage rows both count from the bottom, so nothing else needs to know the
// direction.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "packing/kernel.h"

namespace markeb::schedule {

enum class Direction : uint8_t { kTopDown, kBottomUp };

inline constexpr int32_t kNoRow = std::numeric_limits<int32_t>::max();

// Both tables are indexed by the number of bands done.
struct Sweep {
  packing::StorageId storage;
  std::vector<int32_t> pending_from;  // The first row that the remaining bands touch; kNoRow if none remain.
  std::vector<int32_t> touched_to;    // The end of the rows touched so far.
  double rows_per_band = 0;           // 0 if every band touches the same rows.
};

struct RowMap {
  int32_t bands = 1;
  int64_t band_rows = 1;
  std::vector<Sweep> reads;  // Constants aside.
  Sweep write;
  std::vector<int32_t> bands_to_complete;  // Indexed by a row count, less the first row written.

  // How many bands must be done before nothing more is written to the first `rows` rows.
  int32_t BandsToComplete(int32_t rows) const {
    const int64_t index = int64_t{rows} - write.pending_from[0];
    if (index <= 0) return 0;
    return index < static_cast<int64_t>(bands_to_complete.size()) ? bands_to_complete[index] : bands;
  }
};

// Whether one operation may cross the end of a ring in `operand`, or in its output if that is empty. Other stripes are
// cut there.
bool MayWrap(const packing::Kernel& kernel, std::optional<size_t> operand);

// The rows of a kernel's result that `bands` cover.
Range RowsOfBands(const packing::Kernel& kernel, const RowMap& map, Range bands, Direction direction);

// Builds each table when it is first asked for.
class RowMaps {
 public:
  explicit RowMaps(const packing::PackedGraph& graph);

  const RowMap& Of(int kernel, Direction direction);
  // The least height, from `rows` on, of a ring that wraps only where each kernel that uses `storage` either may
  // cross the wrap or can be cut in two.
  int64_t RingRows(packing::StorageId storage, int64_t rows);

 private:
  // An operand that may not wrap within one operation, and cannot be cut between any two of its rows.
  struct Unwrapped {
    int kernel = 0;
    std::optional<size_t> operand;  // Empty for the output.
  };

  std::vector<int32_t> MakeRingRows(packing::StorageId storage) const;

  const packing::PackedGraph& graph_;
  std::vector<std::optional<RowMap>> maps_;
  // For each storage.
  std::vector<std::vector<Unwrapped>> unwrapped_;
  std::vector<std::vector<int32_t>> ring_rows_;
};

}  // namespace markeb::schedule
