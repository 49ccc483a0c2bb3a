// TFLite files, compiled or not, as models.
#pragma once

#include <memory>

#include "model/model.h"

namespace markeb::tflite {

// `file` is untrusted, and is copied.
StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file);

}  // namespace markeb::tflite
