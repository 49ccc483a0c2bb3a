// Describes a plan in the source model's names.
#pragma once

#include <string>

#include "schedule/prefetch.h"

namespace markeb::schedule {

// All but the front.
Summary Summarise(const ir::Graph& graph, const Planner& planner, const Arrangement& arrangement, const Plan& plan,
                  const std::vector<WeightBuffer>& weight_buffers);

// The operators and tensors that set the peak, as part of a sentence.
std::string DescribePeak(const ir::Graph& graph, const Planner& planner, const Arrangement& arrangement);

}  // namespace markeb::schedule
