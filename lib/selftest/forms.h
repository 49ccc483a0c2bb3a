// The two forms in which a self-test holds a stream, and the steps at which it can cut them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "sim/accesses.h"

namespace markeb::selftest {

// A kernel, a chain or a DMA.
struct Step {
  int64_t first_offset = 0;  // Of the commands that start its first link and its last, in the ordinary form.
  int64_t last_offset = 0;
  sim::Footprint results;  // Empty for a table, which the CPU cannot see.
  bool lasts = false;      // No later step overwrites them.
};

struct Stream {
  ByteSpan ordinary;
  // The same commands, on the same memory, with BLOCKDEP 0 and a wait after each step.
  Bytes conservative;
  std::vector<Step> steps;
  std::array<std::vector<Range>, target::kRegionCount> needs;  // What it reads before it writes, but for constants.
};

struct Forms {
  std::vector<Stream> streams;
  std::array<int64_t, target::kRegionCount> region_bytes = {};  // What they reach.
};

// Takes markeb's own streams, which have no branches.
StatusOr<Forms> MakeForms(const target::Npu& npu, std::span<const ByteSpan> streams);

}  // namespace markeb::selftest
