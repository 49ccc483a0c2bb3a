// The tensors' indices in a written file.
#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// The new index of each tensor of a subgraph, or kNoTensor for one that nothing uses.
std::vector<int> NumberTensors(const Subgraph& subgraph, int first = 0);

// Before 2023, TFLite Micro reads each subgraph's offsets from the start of the plan, where the first subgraph's are.
// So that one starts with empty tensors whose offsets repeat the others', and each of those with enough to reach its
// own. This gives the offsets of every subgraph's empty tensors, or nothing if there would be over a million.
std::optional<std::vector<std::vector<int64_t>>> Placeholders(const Model& model);

}  // namespace markeb::tflite
