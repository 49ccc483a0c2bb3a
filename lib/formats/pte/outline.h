// A method's calls and how they are connected.
#pragma once

#include "formats/pte/file/model.h"
#include "model/outline.h"

namespace markeb::pte {

// Its tensors are numbered as the values are, and its operators have the numbers of their instructions.
model::Subgraph OutlineOf(const Method& method);

// The tensors that `value` is, or lists among its first `most` items.
std::vector<int> TensorsIn(const Method& method, int value, size_t most = SIZE_MAX);

// Whether a delegate has state, or an operator works in place.
bool HasState(const Method& method);

}  // namespace markeb::pte
