// The session for TFLite files, compiled or not.
#pragma once

#include "formats/tflite/file/model.h"
#include "model/session.h"

namespace markeb::tflite {

StatusOr<std::unique_ptr<model::Session>> OpenSession(Model model, const model::RunOptions& options);

}  // namespace markeb::tflite
