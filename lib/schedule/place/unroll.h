// Turns an arrangement's groups into one step for each tile, and lists the distinct weights that they need.
//
//   a slide over kernels 0-2     k0 rows 0-2, k1 rows 0-1, k0 rows 2-3, k1 rows 1-2, ...    a blob for each kernel
//   kernel 2, cut in two         k2 channels 0-32, k2 channels 32-64                        a blob for each part
#pragma once

#include <tuple>

#include "schedule/place/arrangement.h"

namespace markeb::schedule {

struct TileStep {
  Compute compute;
  size_t group = 0;
  const Member* member = nullptr;  // In the arrangement.
  double share = 1;                // Of the member's largest tile, which this step does.
};

// All that the encoder is given.
using BlobKey = std::tuple<const Filter*, Range, weights::Traversal, weights::Parts>;

struct Unrolled {
  std::vector<TileStep> steps;
  std::vector<BlobKey> blobs;
  std::vector<int64_t> blob_bytes;  // Estimates, until they are encoded.
};

StatusOr<Unrolled> Unroll(const Arrangement& arrangement, const Context& context);

// Encodes each blob, once, and corrects its size.
StatusOr<std::vector<weights::Encoded>> EncodeBlobs(const target::Npu& npu, Unrolled& unrolled, const Context& context);

}  // namespace markeb::schedule
