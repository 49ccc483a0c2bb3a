// Random valid graphs that reach past the NPUs' limits.
#pragma once

#include "ir/graph.h"
#include "ir_tools/interpreter.h"

namespace markeb::passes {

ir::Graph RandomGraph(uint64_t seed, int operators);

// Like ir::RandomInputs, but int32 inputs stay far from overflow.
ir::Tensors ModerateInputs(const ir::Graph& graph, uint64_t seed);

}  // namespace markeb::passes
