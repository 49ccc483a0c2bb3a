// Optimize with its last stage open, so that a test can make a rule fail.
#pragma once

#include <span>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace markeb::passes {

// `speed_rules` run once, on the expanded graph.
StatusOr<ir::Graph> OptimizeWith(std::span<const Rule> speed_rules, const ir::Graph& graph,
                                 const target::Target& target, const Context& context);

}  // namespace markeb::passes
