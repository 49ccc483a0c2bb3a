// An ExecuTorch program as plain data. Spans point into `Model::file`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/program.h"

namespace markeb::pte {

struct Tensor : model::Tensor {
  std::vector<int> axis_order;  // In memory, from the outermost.
  ByteSpan data;                // Of a constant, or the start of a tensor that has a place.
  bool is_external = false;     // Its data is in another file.
  int memory = 0;               // Into Method::memory_bytes, with `offset` in it; or 0 if it has no planned place.
};

// Other values, by their places in Method::values. -1 stands for none.
struct List {
  std::vector<int> items;
};

using Value = std::variant<std::monostate, int64_t, bool, double, std::string, Tensor, List>;

struct Instruction {
  enum class Kind : uint8_t { kKernel, kDelegate, kMove, kJumpUnless, kNothing };

  Kind kind = Kind::kNothing;
  // Into Method::kernels or delegates, or for a jump into Method::instructions, where it may be their end.
  int target = 0;
  // A kernel's last is its result. A delegate's inputs come before its outputs. A move has its source and its target.
  std::vector<int> arguments;
};

struct Delegate {
  std::string backend;
  std::optional<model::Program> program;  // Of an Ethos-U: one stream, and its regions.
  bool is_external = false;               // Its weights are in another file.
};

struct Method {
  std::string name;
  std::vector<Value> values;  // The file's, and then the items of its lists of numbers.
  std::vector<int> inputs;    // Only the tensors. Any other has a fixed value.
  std::vector<int> outputs;
  std::vector<Instruction> instructions;
  std::vector<std::string> kernels;  // "aten::mean.out"
  std::vector<Delegate> delegates;
  std::vector<int64_t> memory_bytes;

  const Tensor* TensorAt(int value) const { return value < 0 ? nullptr : std::get_if<Tensor>(&values[value]); }
};

struct Model {
  std::shared_ptr<const Bytes> file;
  std::vector<Method> methods;  // At least one. "forward" comes first.
};

}  // namespace markeb::pte
