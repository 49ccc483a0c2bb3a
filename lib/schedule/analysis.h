// One packing of a graph, and what holds for every plan of it. The tables fill as they are asked.
#pragma once

#include <memory>

#include "schedule/kernel_cost.h"
#include "schedule/tiling/liveness.h"
#include "schedule/tiling/sweep.h"

namespace markeb::schedule {

struct Analysis {
  Analysis(packing::PackedGraph packed, const target::Target& target, const Options& options, Memo& memo)
      : graph(std::make_shared<const packing::PackedGraph>(std::move(packed))),
        target(target),
        options(options),
        memo(memo) {}

  bool CanBufferWeights() const { return options.buffer_weights && target.constant_port != target.cache_port; }

  const std::shared_ptr<const packing::PackedGraph> graph;
  const target::Target& target;
  const Options& options;
  Memo& memo;
  const Liveness liveness{*graph, options.io_regions_may_coincide};
  Sweeps sweeps{*graph};
  KernelCosts costs{*graph, target, options, memo};
};

}  // namespace markeb::schedule
