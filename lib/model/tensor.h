// A tensor of a model file, whatever its format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/tensor_type.h"

namespace markeb::model {

inline constexpr int kNoRegion = -1;

struct Address {
  int region = 0;
  int64_t offset = 0;
};

struct Tensor {
  std::string name;
  TensorType type = TensorType::kInt8;
  Shape shape;
  Quantization quantization;
  bool is_constant = false;
  bool is_variable = false;  // State, which lasts from one inference to the next.
  bool is_dynamic = false;   // Empty, or of a shape that run-time values decide.
  int region = kNoRegion;    // In the NPU's memory, if it has a place there.
  int64_t offset = 0;
  std::string alias;                     // Of an input or an output, in a signature.
  std::shared_ptr<const Bytes> initial;  // Of state that brings its own start.

  int64_t ElementCount() const;
  int64_t ElementBytes() const { return BitsOf(type) / 8; }
  int64_t ByteSize() const;
  // Of state. Without its own start, only int8 starts at its zero point, as in TFLite Micro.
  Bytes InitialBytes() const;
};

// The tensors through which an application uses a subgraph. Their names are printable.
struct Interface {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

}  // namespace markeb::model
