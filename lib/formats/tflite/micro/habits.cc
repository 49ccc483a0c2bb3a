#include "formats/tflite/micro/habits.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"

namespace markeb::tflite {

void IgnoreOffsets(Model& model) {
  std::vector<int64_t> plan;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Tensor& tensor : subgraph.tensors) plan.push_back(tensor.arena_offset);
  }
  for (Subgraph& subgraph : model.subgraphs) {
    for (size_t i = 0; i < subgraph.tensors.size(); ++i) {
      Tensor& tensor = subgraph.tensors[i];
      tensor.arena_offset = tensor.is_variable || tensor.is_constant ? kUnplanned : plan[i];
    }
  }
}

bool HasNullBase(const Subgraph& subgraph, const Operator& op) {
  const auto is_empty = [&](int tensor) { return subgraph.tensors[tensor].ByteSize() == 0; };
  return std::any_of(op.inputs.begin(), op.inputs.begin() + kNpuMemoryInputs, is_empty);
}

}  // namespace markeb::tflite
