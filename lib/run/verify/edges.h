// Does what the firmware would for a model that was compiled with other edges than its source's: it converts by the
// types, scales and zero points that the compiled file gives.
#pragma once

#include "model/tensor.h"
#include "support/bytes.h"

namespace markeb::run {

// Integers for floats, or uint8 for int8.
bool IsOtherForm(const model::Tensor& source, const model::Tensor& compiled);

// Both copy the data of tensors that are in one form.
Bytes ToCompiledForm(const model::Tensor& source, const model::Tensor& compiled, ByteSpan data);
Bytes ToSourceForm(const model::Tensor& source, const model::Tensor& compiled, ByteSpan data);

}  // namespace markeb::run
