// Several variables end to end in one tensor, so that they take one base address. Its name lists them.
#pragma once

#include <optional>
#include <string>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// For variables that a reset fills with this byte.
Tensor EmptyStateBlock(uint8_t fill);
// Returns the variable's offset.
int64_t AddToStateBlock(const Tensor& variable, Tensor& block);
// Nothing if `block` is no state block, or lacks the source's variable of this name.
std::optional<int64_t> OffsetInStateBlock(const Tensor& block, const std::string& variable);

}  // namespace markeb::tflite
