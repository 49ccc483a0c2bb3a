// The text form of a graph, for tests and dumps. docs/ir.md describes it.
#pragma once

#include <string>

#include "ir/graph.h"

namespace markeb::ir {

// "conv2d", "add", "max_pool" and so on.
std::string NameOf(const Op& op);
// "[1,16,16,8]".
std::string ToText(const Dims& dims);
// "i8[1,16,16,8]".
std::string ToText(const Type& type);

// With `whole`, long lists of numbers are written out, so that the tests' parser gives the same graph back.
std::string ToText(const Graph& graph, bool whole = false);

}  // namespace markeb::ir
