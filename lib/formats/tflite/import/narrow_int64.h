// No NPU computes with int64. Indices have that type, and their values provably fit int32.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

struct NarrowedSubgraph {
  Subgraph subgraph;          // Such tensors are int32 in it.
  std::vector<bool> serves;   // For each operator: whether it has int64 data, all of that kind.
  std::deque<Bytes> storage;  // Of the narrowed constants.
};

// Nothing if it serves no operator.
std::optional<NarrowedSubgraph> NarrowInt64(const Subgraph& subgraph);

}  // namespace markeb::tflite
