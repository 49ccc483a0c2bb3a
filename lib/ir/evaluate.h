// Computes a node, slowly and plainly. This defines what each operator means.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/scalar.h"

namespace markeb::ir {

// The result of one node that has operands and one result and is not opaque.
Bytes Evaluate(const Graph& graph, const Node& node, const std::vector<const Bytes*>& operands);

}  // namespace markeb::ir
