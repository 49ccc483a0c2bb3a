// Chooses a point on the front of SRAM against cycles, and makes the plan for it.
#pragma once

#include "ir/graph.h"
#include "schedule/options.h"
#include "schedule/plan.h"
#include "support/context.h"
#include "target/target.h"

namespace markeb::schedule {

// The plan points into `graph`, and has been verified.
StatusOr<Plan> MakePlan(const ir::Graph& graph, const target::Target& target, const Options& options,
                        const Context& context);

}  // namespace markeb::schedule
