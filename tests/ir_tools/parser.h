// Reads the text form of a graph, which docs/ir.md describes.
#pragma once

#include <string_view>

#include "ir/text.h"
#include "support/status.h"

namespace markeb::ir {

// The graph is verified. Inputs, outputs and the neighbours of opaque nodes get source tensors if the text gives none.
// A failure is InvalidModel and names the line.
StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace markeb::ir
