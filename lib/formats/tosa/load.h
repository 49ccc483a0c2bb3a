// TOSA graphs as models.
#pragma once

#include <memory>

#include "model/model.h"

namespace markeb::tosa {

// `file` is untrusted, and is copied.
StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file);

}  // namespace markeb::tosa
