// The session for TFLite files, compiled or not.
#pragma once

#include "driver/run.h"

namespace markeb::driver {

StatusOr<std::unique_ptr<Session>> OpenTfliteSession(tflite::Model model, const RunOptions& options);

}  // namespace markeb::driver
