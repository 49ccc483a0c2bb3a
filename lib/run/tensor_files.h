// The content of inputs and outputs as users store it: raw bytes, or NumPy's .npy files.
#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace markeb::run {

// `role` is "input" or "output". `given` has one span for each tensor.
template <typename Spans>
Status CheckSizes(const char* role, const std::vector<model::Tensor>& tensors, const Spans& given) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (std::ssize(given[i]) == tensors[i].ByteSize()) continue;
    return InvalidArgument("%s %d ('%s') has %d bytes, but %d were given", role, i, tensors[i].name,
                           tensors[i].ByteSize(), given[i].size());
  }
  return OkStatus();
}

// From dense bytes or a .npy file to a format of markeb_model_convert_tensor. `index` counts the inputs and then the
// outputs.
StatusOr<std::string> ConvertTensor(const model::Entry& entry, size_t index, ByteSpan content,
                                    const std::string& format);

// Dense bytes as "raw", "npy" or "real".
StatusOr<std::string> FormatTensor(const model::Tensor& tensor, ByteSpan dense, const std::string& format);

}  // namespace markeb::run
