// Groups of source operators that are imported as one.
#pragma once

#include "formats/tflite/import/part_builder.h"

namespace markeb::tflite {

// Who writes and who reads each tensor of a subgraph.
struct TensorUses {
  explicit TensorUses(const Subgraph& subgraph);

  std::vector<int> writer;  // An operator, or -1.
  std::vector<int> reads;   // Operand slots, and places among the subgraph's outputs.
};

struct Pattern {
  std::vector<int> operators;  // In running order. Only the last one's result is read from outside.
  int main = 0;                // The one that the part is made for, and that reports name.
  Status (*import)(PartBuilder& part, std::span<const int> operators) = nullptr;
};

// The pattern that ends with operator `last`, if there is one.
std::optional<Pattern> FindPattern(const Subgraph& subgraph, const TensorUses& uses, int last);

}  // namespace markeb::tflite
