// Turns an arrangement's groups into one step for each tile, and encodes the distinct weights that they need.
//
//   a slide over kernels 0-2     k0 rows 0-2, k1 rows 0-1, k0 rows 2-3, k1 rows 1-2, ...    a blob for each kernel
//   kernel 2, cut in two         k2 channels 0-32, k2 channels 32-64                        a blob for each part
#pragma once

#include "schedule/place/arrangement.h"

namespace markeb::schedule {

struct TileStep {
  Compute compute;
  size_t group = 0;
  const Member* member = nullptr;  // In the arrangement.
  double share = 1;                // Of the member's largest tile, which this step does.
};

struct Unrolled {
  std::vector<TileStep> steps;
  std::vector<Blob> blobs;
};

StatusOr<Unrolled> Unroll(const Arrangement& arrangement, const Context& context);

}  // namespace markeb::schedule
