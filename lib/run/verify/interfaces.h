// Whether an application can use a compiled model as it used the source.
#pragma once

#include <string>

#include "model/session.h"

namespace markeb::run {

bool HoldsSameValues(const model::Tensor& a, const model::Tensor& b);

// Each is empty if all is well, and else says what differs.

// The sessions' present entries take and give the same tensors.
std::string CompareInterfaces(const model::Session& source, const model::Session& compiled, bool has_new_edges,
                              size_t added_outputs);
// A signature that both have names the same subgraph and tensors.
std::string CompareSignatures(const model::Session& source, const model::Session& compiled);
// The compiled model has each signature for a subgraph after the first, which needs no name.
std::string FindLostSignature(const model::Session& source, const model::Session& compiled);

}  // namespace markeb::run
