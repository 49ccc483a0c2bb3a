// A .tflite file of one subgraph, which may be as wrong as a test likes.
#pragma once

#include <optional>
#include <vector>

#include "flat_table.h"
#include "formats/tflite/file/model.h"

namespace markeb::tflite {

struct TestTensor {
  std::vector<int32_t> shape;
  TensorType type = TensorType::kInt8;
  std::optional<std::vector<int32_t>> values;  // Of a constant. Each takes four bytes, whatever the type.
};

inline TestTensor List(std::vector<int32_t> values) {
  return {{static_cast<int32_t>(values.size())}, TensorType::kInt32, values};
}

struct TestOperator {
  Builtin code = Builtin::kRelu;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  uint8_t options_type = 0;  // As the published schema numbers it. 0 for no table.
  FlatTable options;
  bool in_second_union = false;
};

struct TestFile {
  std::vector<TestTensor> tensors;
  std::vector<TestOperator> operators;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  uint32_t version = 3;

  Bytes ToBytes() const;
};

// Tensors that are not constant become the model's inputs. The result's stored shape is [1].
TestFile OneOperator(Builtin code, std::vector<TestTensor> inputs, uint8_t options_type = 0, FlatTable options = {});

}  // namespace markeb::tflite
