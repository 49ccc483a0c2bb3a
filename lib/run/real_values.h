// Between a tensor's elements and the real values that they stand for, as TFLite's QUANTIZE and DEQUANTIZE convert.
#pragma once

#include "model/tensor.h"
#include "support/status.h"

namespace markeb::run {

// It holds integers, with one usable scale.
bool IsQuantised(const model::Tensor& tensor);
inline bool TakesRealValues(const model::Tensor& tensor) {
  return IsQuantised(tensor) || tensor.type == TensorType::kFloat32;
}

// From any number of floats or doubles. Values that mostly miss the tensor's range are in other units, and are refused.
StatusOr<Bytes> FromRealValues(const model::Tensor& tensor, ByteSpan values, bool are_doubles);
// To floats, from any number of a quantised tensor's elements.
Bytes ToRealValues(const model::Tensor& tensor, ByteSpan elements);

}  // namespace markeb::run
