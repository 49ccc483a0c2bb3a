// A plan as text, for people: its buffers, kernels and steps.
#pragma once

#include <string>

#include "schedule/plan.h"

namespace markeb::schedule {

std::string ToText(const ir::Graph& graph, const Plan& plan);

}  // namespace markeb::schedule
