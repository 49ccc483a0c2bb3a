// A model's operators and how they are connected, without what they compute. Each format can describe itself so.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/tensor.h"
#include "support/geometry.h"

namespace markeb::model {

// The file's operator that a rewrite has copied or replaced. Reports count all the copies as that one.
struct Original {
  int subgraph = 0;
  std::string kind;
  std::string name;
};

struct Operator {
  int index = 0;            // Its place in the file, which is what users see.
  std::string kind;         // "CONV_2D"
  std::vector<int> inputs;  // Into Subgraph::tensors, without optional ones that are left out.
  std::vector<int> outputs;
  Hwc window = {1, 1, 1};
  bool has_side_effects = false;
  bool is_pointwise = false;  // See ir::Opaque.
  int64_t cpu_cycles = 0;     // Roughly, if the CPU runs it.
  bool is_stream = false;     // It is compiled, and runs on the NPU.
  bool only_renames = false;  // See ir::Opaque.
  std::shared_ptr<const Original> original;
};

struct Subgraph {
  std::vector<Tensor> tensors;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Operator> operators;  // In running order.
  std::vector<Operator> folded;     // Replaced by constants when the file was read.
};

// "operator 12 (CONV_2D 'block3/conv')", named after its first output.
std::string Describe(const Subgraph& subgraph, const Operator& op);

Interface InterfaceOf(const Subgraph& subgraph);

}  // namespace markeb::model
