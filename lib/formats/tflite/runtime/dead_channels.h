// Proves from the source alone which channels no input can change, or no output depends on. A compiler may leave those
// out. It shares nothing with markeb's own pass, so that it can disagree.
#pragma once

#include "formats/tflite/file/model.h"
#include "support/context.h"

namespace markeb::tflite {

// As Session::DeadChannels.
StatusOr<std::vector<std::vector<bool>>> FindDeadChannels(const Model& model, std::span<const Bytes> first_pixels,
                                                          const Context& context);

}  // namespace markeb::tflite
