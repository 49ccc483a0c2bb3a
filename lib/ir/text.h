// The text form of a graph, for tests and dumps. docs/ir.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"
#include "support/status.h"

namespace markeb::ir {

// "conv2d", "add", "max_pool" and so on.
std::string NameOf(const Op& op);
// "[1,16,16,8]".
std::string ToText(const Dims& dims);
// "i8[1,16,16,8]".
std::string ToText(const Type& type);

// With `whole`, long lists of numbers are written out, so that ParseGraph gives the same graph back.
std::string ToText(const Graph& graph, bool whole = false);

// The graph is verified. Inputs, outputs and the neighbours of opaque nodes get source tensors if the text gives none.
// A failure is InvalidModel and names the line.
StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace markeb::ir
