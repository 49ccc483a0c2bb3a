// The content of inputs and outputs as users store it: raw bytes, or NumPy's .npy files.
#pragma once

#include <string>

#include "driver/model.h"

namespace markeb::driver {

// From dense bytes or a .npy file to "raw" or "npy". With "sets", a .npy file may hold several values along its first
// axis, and their dense bytes follow each other. `index` counts the inputs and then the outputs.
StatusOr<std::string> ConvertTensor(const Model& model, size_t index, ByteSpan content, const std::string& format);

// Dense bytes as "raw" or "npy".
StatusOr<std::string> FormatTensor(const report::Tensor& tensor, ByteSpan dense, const std::string& format);

}  // namespace markeb::driver
