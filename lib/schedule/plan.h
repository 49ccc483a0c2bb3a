// The third level: ordered high-level steps over placed buffers.
#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "packing/kernel.h"
#include "schedule/summary.h"
#include "target/blocking.h"
#include "weights/encoder.h"

namespace markeb::schedule {

// The memory of one storage.
struct Buffer {
  int region = target::kArenaRegion;
  Layout layout = Layout::kNhwc;
  int64_t offset = 0;  // A constant's is left to lowering.
  int64_t size_bytes = 0;
  Range live;             // In kernels. Empty if the storage needs no memory.
  int64_t ring_rows = 0;  // 0 if it is whole.
  // Of a ring that each round empties: the storage row at its start, for each round. Other rings wrap.
  std::vector<int32_t> first_row;

  // The row of the buffer that holds a row of the storage.
  int64_t Slot(int64_t row, int round) const {
    if (ring_rows == 0) return row;
    return first_row.empty() ? row % ring_rows : row - first_row[round];
  }
};

// Encoded bytes that a step reads.
struct Blob {
  int index = -1;                      // In Plan::weights; -1 for none.
  std::optional<int64_t> sram_offset;  // If they were loaded.
};

// A kernel on a box of its result.
struct Compute {
  int kernel = 0;
  Box box;
  int round = 0;
  target::Blocking blocking;
  target::WeightFormat weight_format;
  Blob weights;
  Blob scales;  // None if they come with the weights.
};

// Brings weights from the constants into SRAM.
struct LoadWeights {
  int weights = 0;
  int64_t offset = 0;
  int kernel = 0;  // The first that needs them.
};

using Step = std::variant<Compute, LoadWeights>;

struct Plan {
  std::shared_ptr<const packing::PackedGraph> graph;
  int sram_region = target::kArenaRegion;
  std::vector<Buffer> buffers;  // For each storage.
  std::vector<weights::Encoded> weights;
  std::vector<std::vector<Step>> steps;  // For each segment.
  Summary summary;
};

}  // namespace markeb::schedule
