// Writes a subgraph's operators afresh, in order, so that a rewrite can put others in the place of each.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {

// `op` of that subgraph, in the form in which reports know its copies and the operators that stand in for it.
Operator Traced(const Model& model, int subgraph, Operator op);
// An operator that has no options, and that reports count towards `traced`.
Operator StandIn(const Operator& traced, Builtin code, std::vector<int> inputs, int output);

class Editor {
 public:
  // It takes the subgraph's operators.
  Editor(Model& model, int subgraph);

  const std::vector<Operator>& old_operators() const { return old_; }
  Model& model() { return model_; }
  Subgraph& graph() { return model_.subgraphs[index_]; }
  Operator Traced(const Operator& op) const { return tflite::Traced(model_, index_, op); }
  // The reference and the pointer last until something is added.
  Tensor& tensor(int index) { return graph().tensors[index]; }
  const Operator* WriterOf(int tensor) const;
  bool IsOutput(int tensor) const;

  // `verify` compares tensors by their names, so a new one needs a suffix.
  int AddTensor(Tensor like, const std::string& suffix);
  int AddConstant(Tensor like, Bytes data);
  int AddIntegers(const Shape& values);
  // Its inputs must be resolved.
  void Append(Operator op);
  // `op`, reading what has taken the place of its inputs.
  Operator Resolved(Operator op) const;
  // Gives `to` the bytes of `from`, by a RESHAPE. Returns `from` if the two are alike, and later readers then take
  // that.
  int Forward(int from, int to, const Operator& traced);

  struct Mark {
    size_t tensors;
    size_t operators;
  };
  Mark mark() { return {graph().tensors.size(), graph().operators.size()}; }
  // Only new tensors may have been written since.
  void RollBack(Mark mark);

  // Drops what nothing reads.
  void Finish();

 private:
  Model& model_;
  const int index_;
  const std::vector<Operator> old_;
  std::vector<int> writers_;
  std::map<int, int> aliases_;
};

}  // namespace markeb::tflite
