// From any valid graph to one that the back end takes. Every pass keeps each output bit for bit.
#pragma once

#include "ir/graph.h"
#include "support/context.h"
#include "support/status.h"
#include "target/target.h"

namespace markeb::passes {

// Expands each operator into ones that are primitive on the target. It looks at no operator's neighbours but constants,
// and shares the filters that it does not change. A refusal is Unsupported and gives the rule, the values and a remedy.
StatusOr<ir::Graph> Legalize(const ir::Graph& graph, const target::Target& target, const Context& context = {});

// Legalize, with the rewrites across operators before and after it. Give it the graph as imported, not a legalised one.
// Where a rewrite leads to something that the NPU cannot run, it logs a warning and returns what Legalize does.
// Both verify the graph after each stage that changes it, and a broken one is an Internal failure.
StatusOr<ir::Graph> Optimize(const ir::Graph& graph, const target::Target& target, const Context& context = {});

void WarnOfOptimiserFailure(const Status& failure, const Context& context);

// Reorders the nodes so that there are as few runs of NPU work between opaque nodes as possible. Input and Constant
// nodes come first and belong to no run. Call it last, after Optimize.
// Opaque nodes keep their order, but for those whose source operator `has_side_effects` denies. Of those, one that
// narrows its data runs as early as it can, and any other as late.
ir::Graph Partition(const ir::Graph& graph, const std::function<bool(int source_op)>& has_side_effects = nullptr);

}  // namespace markeb::passes
