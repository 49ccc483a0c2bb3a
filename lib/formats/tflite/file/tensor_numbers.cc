#include "formats/tflite/file/tensor_numbers.h"

#include <algorithm>
#include <map>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/schema.h"

namespace markeb::tflite {
namespace {

constexpr size_t kMostPlaceholders = size_t{1} << 20;

bool HasPlan(const Subgraph& subgraph) {
  return std::any_of(subgraph.tensors.begin(), subgraph.tensors.end(),
                     [](const Tensor& tensor) { return tensor.arena_offset != kUnplanned; });
}

// By index in the file.
std::map<size_t, int64_t> OffsetsToRepeat(const Subgraph& subgraph) {
  const std::vector<int> numbers = NumberTensors(subgraph);
  std::map<size_t, int64_t> offsets;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != kNoTensor && TakesArena(subgraph.tensors[i]))
      offsets[numbers[i]] = subgraph.tensors[i].arena_offset;
  }
  return offsets;
}

}  // namespace

std::vector<int> NumberTensors(const Subgraph& subgraph, int first) {
  std::vector<bool> used = UsedTensors(subgraph);
  const auto keep = [&](const auto* details) {
    if (details == nullptr) return;
    for (const int tensor : {details->scales(), details->zero_points()}) {
      if (tensor != kNoTensor) used[tensor] = true;
    }
  };
  // Blockwise quantisation keeps its scales in other tensors.
  for (size_t i = 0; i < used.size(); ++i) {
    const auto* record = static_cast<const fb::Tensor*>(subgraph.tensors[i].record);
    if (!used[i] || record == nullptr || record->quantization() == nullptr) continue;
    keep(record->quantization()->details_as_BlockwiseQuantization());
    keep(record->quantization()->details_as_MultiAxisQuantization());
  }
  std::vector<int> numbers;
  numbers.reserve(used.size());
  for (const bool is_used : used) numbers.push_back(is_used ? first++ : kNoTensor);
  return numbers;
}

std::optional<std::vector<std::vector<int64_t>>> Placeholders(const Model& model) {
  std::vector<std::vector<int64_t>> placeholders(model.subgraphs.size());
  if (!model.repeats_offsets || std::none_of(model.subgraphs.begin(), model.subgraphs.end(), HasPlan))
    return placeholders;
  std::vector<int64_t>& repeated = placeholders[0];
  size_t count = 0;
  // The subgraphs that the run-time plans can all share the first entries, so they go first.
  for (const bool is_planned : {false, true}) {
    for (size_t s = 1; s < model.subgraphs.size(); ++s) {
      if (HasPlan(model.subgraphs[s]) != is_planned) continue;
      const size_t first = is_planned ? repeated.size() : 0;
      placeholders[s].assign(first, kUnplanned);
      for (const auto& [number, offset] : OffsetsToRepeat(model.subgraphs[s])) {
        repeated.resize(std::max(repeated.size(), first + number + 1), kUnplanned);
        repeated[first + number] = offset;
      }
      count += first;
      if (count + repeated.size() > kMostPlaceholders) return std::nullopt;
    }
  }
  return placeholders;
}

}  // namespace markeb::tflite
