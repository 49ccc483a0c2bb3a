#include "model/tensor.h"

#include "support/math.h"

namespace markeb::model {

int64_t Tensor::ElementCount() const { return Product(shape); }

int64_t Tensor::ByteSize() const { return CeilDiv(ElementCount() * BitsOf(type), 8); }

Bytes Tensor::InitialBytes() const {
  if (initial) return *initial;
  return Bytes(ByteSize(), type == TensorType::kInt8 ? static_cast<uint8_t>(quantization.zero_point()) : 0);
}

}  // namespace markeb::model
