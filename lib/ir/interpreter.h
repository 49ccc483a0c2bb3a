// Runs a graph, slowly and plainly. This defines what each operator means.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/scalar.h"
#include "support/status.h"

namespace markeb::ir {

// The dense bytes of several values.
using Tensors = std::vector<Bytes>;

// `graph` is verified and has no opaque node. `inputs` follow graph.inputs, and the result graph.outputs.
// `variables` holds the state, in the order of the nodes, and is updated. If it is null or empty the state is zeros.
StatusOr<Tensors> Interpret(const Graph& graph, const Tensors& inputs, Tensors* variables = nullptr);

// The result of one node that has operands and one result and is not opaque.
Bytes Evaluate(const Graph& graph, const Node& node, const std::vector<const Bytes*>& operands);

// Uniform bytes for each of graph.inputs, the same on every host.
Tensors RandomInputs(const Graph& graph, uint64_t seed);

}  // namespace markeb::ir
