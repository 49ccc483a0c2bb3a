// Optimize, opened up for the lean forms, and so that a test can make a rule fail.
#pragma once

#include <span>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace markeb::passes {

// `speed_rules` run once, on the expanded graph.
StatusOr<ir::Graph> OptimizeWith(std::span<const Rule> speed_rules, const ir::Graph& graph,
                                 const target::Target& target, const Context& context, Thrift* thrift = nullptr);

// Only what makes a graph primitive, and fuses its stages. It chooses no form by cost.
StatusOr<ir::Graph> Expand(ir::Graph graph, const target::Target& target);

// A failure of the optimiser is Unsupported here, and no warning.
StatusOr<ir::Graph> OptimizeOrRefuse(ir::Graph graph, const target::Target& target, const Context& context,
                                     Thrift& thrift);

}  // namespace markeb::passes
