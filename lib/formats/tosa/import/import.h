// From TOSA operators to the IR, knowing no NPU.
#pragma once

#include "formats/tosa/file/model.h"
#include "ir/graph.h"
#include "support/context.h"

namespace markeb::tosa {

// Node::source_op indexes model.operators. The graph's inputs and outputs have source tensors, which index
// model.tensors; an output that repeats another is listed once. A refusal is Unsupported and names the operator.
StatusOr<ir::Graph> Import(const Model& model, const Context& context = {});

}  // namespace markeb::tosa
