#include "driver/habits.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"

namespace markeb::driver {

void IgnoreOffsets(tflite::Model& model) {
  std::vector<int64_t> plan;
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    for (const tflite::Tensor& tensor : subgraph.tensors) plan.push_back(tensor.arena_offset);
  }
  for (tflite::Subgraph& subgraph : model.subgraphs) {
    for (size_t i = 0; i < subgraph.tensors.size(); ++i) {
      tflite::Tensor& tensor = subgraph.tensors[i];
      tensor.arena_offset = tensor.is_variable || tensor.is_constant ? tflite::kUnplanned : plan[i];
    }
  }
}

bool HasNullBase(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  const auto is_empty = [&](int tensor) { return subgraph.tensors[tensor].ByteSize() == 0; };
  return std::any_of(op.inputs.begin(), op.inputs.begin() + tflite::kNpuMemoryInputs, is_empty);
}

}  // namespace markeb::driver
