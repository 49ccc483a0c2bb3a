// Gives each operator of a subgraph to the NPU or the CPU, by trying it.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "model/outline.h"
#include "support/context.h"

namespace markeb::model {

// A refusal leaves an operator on the CPU, with the message as the reason. Any other failure ends the compile.
inline bool IsRefusal(const Status& status) {
  return status.code() == error::kUnsupported || status.code() == error::kLimitExceeded;
}

// Operators that are imported as one small graph, whose inputs and outputs are source tensors.
struct Part {
  std::vector<int> operators;  // In running order. Only the last one's result is read from outside.
  std::function<StatusOr<ir::Graph>()> import;
};

// Whether the NPU can run that graph.
using Trial = std::function<Status(std::span<const int> operators, const ir::Graph& graph)>;

struct ImportedSubgraph {
  Subgraph source;
  // Operators that stay on the CPU are Opaque nodes, in source order. Tensors that cannot be planned (the CPU's
  // variables, resources, strings, unknown sizes) are left out, also of the graph's inputs and outputs. A variable that
  // the NPU updates is an Input{variable}, which is not among Graph::inputs, and an Assign.
  ir::Graph graph;
  std::vector<std::string> cpu_reasons;  // For each operator. Empty if it runs on the NPU.

  bool is_entry = false;  // An application can invoke it.

  // What the run-time asks of the plan.
  std::map<int, Address> fixed_addresses;  // By source tensor: variables in regions of their own, and lasting tensors.
  int64_t state_bytes = 0;                 // Of the variables' regions. They share the arena's memory.
  bool io_regions_coincide = false;        // It puts the lone input and the lone output in one place.

  bool HasNpuWork() const;
  // The graph shows neither side effects nor the tensors that it leaves out.
  bool MustKeepOrder(int op) const;
};

// Tries `groups` first, and then each operator that no accepted group holds.
StatusOr<ImportedSubgraph> AssignOperators(Subgraph source, std::span<const Part> groups,
                                           const std::function<StatusOr<ir::Graph>(int op)>& import_one,
                                           const Trial& trial, const Context& context);

}  // namespace markeb::model
