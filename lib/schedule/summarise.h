// Describes a plan in the source model's names.
#pragma once

#include <string>

#include "schedule/place/prefetch.h"

namespace markeb::schedule {

// The arena below `arena_base` belongs to other subgraphs.
Summary Summarise(const ir::Graph& graph, const Arrangement& arrangement, const Plan& plan,
                  const std::vector<LoadedWeights>& loaded, int64_t arena_base);

// The operators and tensors that set the peak, as part of a sentence:
//
//   in the cascade of operators 0 to 3, with 'x' (16384 bytes), 'e' (9216 bytes) and 2 smaller buffers
std::string DescribePeak(const ir::Graph& graph, const Arrangement& arrangement);

}  // namespace markeb::schedule
