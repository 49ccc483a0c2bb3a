// Checks that a graph means something, whatever the target.
#pragma once

#include "ir/graph.h"
#include "support/status.h"

namespace markeb::ir {

// Checks the links between nodes and values, and every node's types and attributes. A graph that passes can be
// interpreted. A failure is Internal, and names the node and the rule.
Status Verify(const Graph& graph);

// The same for the types and attributes of one node, whose operands and results are in `graph`.
Status VerifyNode(const Graph& graph, const Node& node);

}  // namespace markeb::ir
