// Chooses a point on the front of SRAM against cycles, and makes the plan for it.
//
//   forms       each packing of the graph, with each choice of what to spill         analysis.h, place/residence.h
//   points      each form at many sizes of SRAM, with the search's estimate          search/
//   finalists   the objective's favourites: placed, and then timed on the timeline   place/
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
