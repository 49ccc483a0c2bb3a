// Where a compiled file says that its tensors lie, as raw archives and ExecuTorch's delegates both do. It is untrusted.
#pragma once

#include "model/program.h"
#include "support/status.h"

namespace markeb::raw {

inline constexpr int64_t kMostRegionBytes = int64_t{256} << 20;

// Checks the tensor's shape, and gives it the region and the signed type of that size.
Status CompleteTensor(model::Tensor& tensor, int64_t element_bytes, int64_t region);

// Whether each tensor lies inside its region.
Status CheckPlaces(const model::Program& program);

}  // namespace markeb::raw
