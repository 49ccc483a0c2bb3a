// Raw archives as compiled models.
#pragma once

#include <memory>

#include "model/model.h"

namespace markeb::raw {

// `file` is untrusted, and is copied.
StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file);

}  // namespace markeb::raw
