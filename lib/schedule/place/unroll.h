// Turns an arrangement's groups into one step for each tile. They have no weights yet.
//
//   a slide over kernels 0-2   k0 rows 0-2, k1 rows 0-1, k0 rows 2-3, k1 rows 1-2, ...
//   kernel 3 by itself         k3, whole
#pragma once

#include <vector>

#include "schedule/place/arrangement.h"

namespace markeb::schedule {

struct TileStep {
  Compute compute;
  size_t group = 0;
  const TileCost* cost = nullptr;
  double share = 1;       // Of the cost's tile, which this step does.
  bool buffered = false;  // Its weights are meant to be in SRAM.

  // Some channels of a step that has them all.
  TileStep Part(Range channels, const TileCost& part_cost, bool is_buffered) const;
};

StatusOr<std::vector<TileStep>> Unroll(const Arrangement& arrangement, const Context& context);

}  // namespace markeb::schedule
