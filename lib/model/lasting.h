// The start of the arena holds the tensors that no inference may overwrite, each in cache lines of its own:
//
//   | state of A | kept output of B | the plan of A, or of B |
#pragma once

#include <optional>
#include <string>

#include "model/source.h"

namespace markeb::model {

// The tensor that the user means: "input0", "output1", or a tensor's name.
std::optional<int> FindTensor(const Subgraph& subgraph, const std::string& name);

// Gives addresses from `offset` on to the tensors that the options keep and, if the arena is shared, to the state that
// is planned in it. Returns their end. State that is to have a region of its own is placed there.
StatusOr<int64_t> PlaceLastingTensors(Source& source, int64_t offset, int64_t alignment);

}  // namespace markeb::model
