// Runs a whole graph, node by node.
#pragma once

#include <vector>

#include "ir/evaluate.h"
#include "support/status.h"

namespace markeb::ir {

// The dense bytes of several values.
using Tensors = std::vector<Bytes>;

// `graph` is verified and has no opaque node. `inputs` follow graph.inputs, and the result graph.outputs.
// `variables` holds the state, in the order of the nodes, and is updated. If it is null or empty the state is zeros.
StatusOr<Tensors> Interpret(const Graph& graph, const Tensors& inputs, Tensors* variables = nullptr);

// Uniform bytes for each of graph.inputs, the same on every host.
Tensors RandomInputs(const Graph& graph, uint64_t seed);

}  // namespace markeb::ir
