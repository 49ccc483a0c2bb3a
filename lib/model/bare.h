// Packages a model that is wholly on the NPU for firmware that calls the driver itself.
#pragma once

#include "model/source.h"

namespace markeb::model {

// Only the first subgraph counts.
StatusOr<Program> MakeBareProgram(const Source& source, Compilation compilation);

}  // namespace markeb::model
