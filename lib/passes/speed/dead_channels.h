// Pruned networks, and those whose batch norms have collapsed, keep channels that never change or that nothing reads.
//
//   a = conv(x)      channel 2 has a bias that holds it at 17, whatever x is
//   b = pool(a)      so it is 17 here too,
//   y = conv(b)      and 17 times its weights join the biases. a and b lose the channel
#pragma once

#include "ir/graph.h"

namespace markeb::passes {

struct Pruned {
  ir::Graph graph;
  double dropped_share = 0;  // Of the weights that were not zero, or were stored for a channel that is gone.
};

// Of a graph as imported. A value that loses channels keeps a multiple of `granule`.
Pruned RemoveDeadChannels(const ir::Graph& graph, int64_t granule);

}  // namespace markeb::passes
