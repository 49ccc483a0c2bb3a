#include "formats/pte/outline.h"

#include <algorithm>

namespace markeb::pte {
namespace {

// ExecuTorch's kernels have not been priced, so this is the guess of docs/cpu-time.md.
constexpr int64_t kCyclesPerElement = 50;

model::Operator OutlineOfCall(const Method& method, const Instruction& call) {
  model::Operator op;
  size_t first_result = call.arguments.size() - std::min<size_t>(call.arguments.size(), 1);
  if (call.kind == Instruction::Kind::kKernel) {
    op.kind = method.kernels[call.target];
  } else {
    const Delegate& delegate = method.delegates[call.target];
    op.is_stream = delegate.program.has_value();
    op.kind = op.is_stream ? "ethos-u" : delegate.backend.substr(0, 256);
    if (op.is_stream) first_result = delegate.program->inputs.size();
  }
  int64_t elements = 0;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    // A list is named by its first tensors: a damaged file could give a long one to every call.
    constexpr size_t kMostListed = 64;
    for (const int tensor : TensorsIn(method, call.arguments[i], kMostListed)) {
      (i < first_result ? op.inputs : op.outputs).push_back(tensor);
      elements = std::max(elements, method.TensorAt(tensor)->ElementCount());
    }
  }
  if (!op.is_stream) op.cpu_cycles = kCyclesPerElement * elements;
  return op;
}

}  // namespace

std::vector<int> TensorsIn(const Method& method, int value, size_t most) {
  const auto* list = std::get_if<List>(&method.values[value]);
  std::vector<int> items = {value};
  if (list != nullptr) items.assign(list->items.begin(), list->items.begin() + std::min(most, list->items.size()));
  std::erase_if(items, [&](int item) { return method.TensorAt(item) == nullptr; });
  return items;
}

model::Subgraph OutlineOf(const Method& method) {
  model::Subgraph outline = {.inputs = method.inputs, .outputs = method.outputs};
  for (int value = 0; value < std::ssize(method.values); ++value) {
    const Tensor* tensor = method.TensorAt(value);
    outline.tensors.push_back(tensor != nullptr ? model::Tensor(*tensor) : model::Tensor());
  }
  for (const Instruction& call : method.instructions) {
    if (call.kind != Instruction::Kind::kKernel && call.kind != Instruction::Kind::kDelegate) continue;
    outline.operators.emplace_back(OutlineOfCall(method, call)).index =
        static_cast<int>(&call - method.instructions.data());
  }
  return outline;
}

bool HasState(const Method& method) {
  const auto keeps_state = [](const Delegate& delegate) {
    return delegate.program && !delegate.program->variables.empty();
  };
  // That is how a program gives a buffer its next value. ExecuTorch's own operators for caches have no such name.
  const auto writes_in_place = [](const std::string& kernel) {
    return kernel.ends_with('_') || kernel.find("_.") != std::string::npos || kernel.starts_with("llama::");
  };
  return std::ranges::any_of(method.delegates, keeps_state) || std::ranges::any_of(method.kernels, writes_in_place);
}

}  // namespace markeb::pte
