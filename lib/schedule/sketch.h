// A plan made without any search, to learn quickly whether the back end takes a graph.
#pragma once

#include "ir/graph.h"
#include "schedule/plan.h"
#include "support/status.h"
#include "target/target.h"

namespace markeb::schedule {

// Each kernel runs whole and unchained, each storage lies after the one before, and weights are only a size. All the
// steps are in one list. The plan can be checked by lowering it, but not run. A refusal is Unsupported.
StatusOr<Plan> SketchPlan(const ir::Graph& graph, const target::Target& target);

}  // namespace markeb::schedule
