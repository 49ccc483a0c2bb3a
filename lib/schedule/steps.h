// Unrolls an arrangement's groups into stripes and slices, and lists the distinct weights that they need.
#pragma once

#include <tuple>

#include "schedule/planner.h"

namespace markeb::schedule {

struct TimedStep {
  Compute compute;
  size_t group = 0;
  const Timing* timing = nullptr;  // Of the kernel's full stripe or slice.
  double share = 1;                // Of that, which this step does.
  bool buffered = false;           // The route counts on its weights being in SRAM.
};

// All that the encoder is given.
using BlobKey = std::tuple<const Filter*, Range, weights::Traversal, weights::Parts>;

struct Unrolled {
  std::vector<TimedStep> steps;
  std::vector<BlobKey> blobs;
  std::vector<int64_t> blob_bytes;  // Estimates, until they are encoded.
};

// Also tells the rings that are emptied which rows they hold in each round. `capacity_bytes` is the SRAM in all.
StatusOr<Unrolled> Unroll(Planner& planner, Arrangement& arrangement, int64_t capacity_bytes, const Context& context);

// Encodes each blob, once, and corrects its size.
StatusOr<std::vector<weights::Encoded>> EncodeBlobs(const target::Npu& npu, Unrolled& unrolled, const Context& context);

}  // namespace markeb::schedule
