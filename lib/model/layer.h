// A source operator, as verification sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/outline.h"
#include "support/bytes.h"

namespace markeb::model {

// Of a loop. The compiler unrolls no more, and verification tells no more apart.
inline constexpr int64_t kMostTurns = 4096;

enum class LayerRole : uint8_t {
  kMoves,      // Its results are its inputs' elements, so a compiler may never write them.
  kPointwise,  // A compiler may fuse it with a neighbour.
  kMixes,      // Each result depends on many elements. Between two of these, some tensor must exist.
};

struct Layer {
  int subgraph = 0;
  int index = 0;  // In the file.
  std::string kind;
  std::string name;
  LayerRole role = LayerRole::kPointwise;
  std::vector<int> producers;  // The layers that it reads, all earlier.
  bool is_output = false;      // Of its subgraph, or into a variable.

  bool is_independent = false;  // No input of the model can change its result.

  // Of its first result.
  int64_t elements = 0;
  int64_t depth = 1;
  int element_bytes = 0;  // 0 if the values cannot be followed.
  bool is_state = false;  // It reads a variable, which earlier inferences fill.

  bool has_parameters = false;  // Weights, or another constant that it computes with.
  int64_t weights = 0;
  int64_t taps = 1;  // Of its filter's window.
  // The constant whose rows it looks up, in the model's memory.
  ByteSpan embedding;
  int64_t row_bytes = 0;

  // The time that both models spend on it beyond its result, in units of the time for one element of that.
  int64_t work = 0;
};

int64_t WorkOfFilter(const Layer& layer);
void MakeEmbedding(ByteSpan table, int64_t row_bytes, Layer& layer);

// Appends one for each operator, with what the outline tells. `complete` then adds what only the format knows. It gets
// `is_independent` set if all the operator's inputs are.
void AppendLayers(const Subgraph& subgraph, int number, const std::function<void(int step, Layer&)>& complete,
                  std::vector<Layer>& layers);

}  // namespace markeb::model
