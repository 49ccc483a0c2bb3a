// From a subgraph's source operators to the IR. The import knows no NPU: the caller's trial says what can run.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "support/context.h"

namespace markeb::tflite {

struct Model;

struct ImportOptions {
  // Round FULLY_CONNECTED once, as LiteRT does, and not twice, as TFLite Micro does.
  bool litert_fully_connected = false;
  // Take the zero point of signed weights as 0, whatever the file says.
  bool force_symmetric_int_weights = false;
  // Where an operator has a fast form and a small one, take the small one.
  bool least_memory = false;
};

// Judges one source operator, or one pattern of several, as a small graph of its own whose inputs and outputs are
// source tensors. OK puts it on the NPU. Unsupported or LimitExceeded leaves it on the CPU, with the message as the
// reason; the operators of a refused pattern are then tried one by one. Any other failure ends the import.
using Trial = std::function<Status(std::span<const int> operators, const ir::Graph& graph)>;

struct ImportedSubgraph {
  // Operators that stay on the CPU are Opaque nodes, in source order. Tensors that cannot be planned (the CPU's
  // variables, resources, strings, unknown sizes) are left out, also of the graph's inputs and outputs. A variable that
  // the NPU updates is an Input{variable}, which is not among Graph::inputs, and an Assign.
  ir::Graph graph;
  // For each source operator, why it stays on the CPU. Empty if it runs on the NPU or was folded away.
  std::vector<std::string> cpu_reasons;
};

// Converts each operator once: the whole graph shares its filters and constants with the graphs given to `trial`.
StatusOr<ImportedSubgraph> ImportSubgraph(const Model& model, int subgraph, const ImportOptions& options,
                                          const Trial& trial, const Context& context);

}  // namespace markeb::tflite
