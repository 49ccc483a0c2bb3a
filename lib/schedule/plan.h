// The third level: ordered high-level steps over placed buffers. plan_text.h shows one.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "memory/problem.h"
#include "packing/kernel.h"
#include "schedule/memo.h"
#include "schedule/summary.h"
#include "schedule/tiling/nest.h"
#include "target/blocking.h"
#include "target/target.h"

namespace markeb::schedule {

using BlobId = Id<struct BlobTag>;
using packing::Address;

// What the NPU calls an address of a plan whose own part of the arena starts at `arena_base`.
inline Address Resolved(const Address& at, int64_t arena_base) {
  if (at.region == target::kLastingRegion) return {target::kArenaRegion, at.offset};
  return {at.region, at.offset + (at.region == target::kArenaRegion ? arena_base : 0)};
}

// The part of a storage that exists at one time.
struct Ring {
  Hwc shape;
  // The axis along which a line past its end lies at its start again. Without one, each round fills it afresh.
  std::optional<Axis> wraps;
};

// The memory of one storage.
struct Buffer {
  Address at;  // A constant's offset is left to lowering.
  Layout layout = Layout::kNhwc;
  int64_t size_bytes = 0;
  Range live;  // In kernels. Empty if the storage needs no memory.
  std::optional<Ring> ring;
  std::vector<memory::Extent> pieces;  // If it grows or shrinks. Their bytes count from its start.

  Range bytes() const { return {at.offset, at.offset + size_bytes}; }
  // What it occupies of its region, and when.
  std::vector<memory::Extent> Extents() const {
    if (pieces.empty()) return {{bytes(), live}};
    std::vector<memory::Extent> extents = pieces;
    for (auto& [range, when] : extents) range = {at.offset + range.begin, at.offset + range.end};
    return extents;
  }
};

// Where a step finds an operand. With an origin of {6, 0, 0}, row 7 of the storage is row 1 of its buffer.
struct Access {
  Hwc origin;  // The storage's element at the buffer's start.
};

// Encoded bytes that a step reads.
struct BlobUse {
  BlobId blob;                    // Invalid for none.
  std::optional<Address> loaded;  // Otherwise they are read among the constants.
};

// A kernel on a box of its result.
struct Compute {
  KernelId kernel;
  Box box;
  std::vector<Access> operands;  // For each of the kernel's inputs.
  Access result;
  target::Blocking blocking;
  target::WeightFormat weight_format;
  BlobUse weights;
  BlobUse scales;  // None if they come with the weights.
};

// Brings weights from the constants into SRAM, each blob after the one before.
struct Load {
  std::vector<BlobId> blobs;
  Address to;
  KernelId kernel;  // The first that needs them.
};

// Brings a table into the NPU before it is needed. Lowering loads any that is missing by itself.
struct TableLoad {
  const OutputStage* stage = nullptr;
  int64_t offset = 0;
  KernelId kernel;
};

// Ends a job of the driver. The rows of the image that are needed again move up in its window, and the caller writes
// the next band below them. The NPU's registers and tables do not last into the next job.
struct NextBand {
  int64_t band = 0;  // The one that ends.
  Range kept_rows;
  target::Blocking blocking;  // Of the move.
  KernelId kernel;            // The image's reader.
};

using Step = std::variant<Compute, Load, TableLoad, NextBand>;

struct Plan {
  std::shared_ptr<const packing::PackedGraph> graph;
  std::vector<Buffer> buffers;  // For each storage.
  std::vector<Blob> blobs;
  std::vector<std::vector<Step>> steps;  // For each segment.
  std::optional<Load> resident;          // A job of its own, once: these weights stay in SRAM between inferences.
  int64_t arena_bytes = 0;
  int64_t fast_bytes = 0;
  Summary summary;  // Only of the plan that is chosen.

  void Include(int region, int64_t end) {
    if (region == target::kArenaRegion) arena_bytes = std::max(arena_bytes, end);
    if (region == target::kFastRegion) fast_bytes = std::max(fast_bytes, end);
  }
  const packing::Kernel& kernel(KernelId id) const { return graph->kernels[id.index]; }
  const Buffer& buffer(packing::StorageId id) const { return buffers[id.index]; }
  const weights::Encoded& blob(BlobId id) const { return *blobs[id.index]; }
};

}  // namespace markeb::schedule
