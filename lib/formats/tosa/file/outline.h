// A TOSA graph in the terms that all formats share.
#pragma once

#include "formats/tosa/file/model.h"
#include "model/outline.h"

namespace markeb::tosa {

// Each tensor has the type that holds it in memory.
model::Subgraph OutlineOf(const Model& model);

}  // namespace markeb::tosa
