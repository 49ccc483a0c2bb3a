// An ExecuTorch program as a model::Model, which can be inspected and run. Its methods are its subgraphs.
#pragma once

#include <memory>

#include "model/model.h"

namespace markeb::pte {

bool IsProgram(ByteSpan file);

StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file);

}  // namespace markeb::pte
