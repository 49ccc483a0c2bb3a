// Lets an int8 model take a camera's unsigned pixels.
#pragma once

#include "model/assign.h"

namespace markeb::model {

// Puts a uint8 input with 128 more in place of each int8 one. Their tensors are appended to the source's, and have the
// old names. Returns whether there was any. It refuses a model that then has no uint8 input.
StatusOr<bool> TakeUnsignedInputs(ImportedSubgraph& imported);

}  // namespace markeb::model
