// The TOSA kernels. Each takes an operator that the reader has checked.
#pragma once

#include <functional>

#include "formats/tosa/file/model.h"
#include "support/context.h"

namespace markeb::reference {

using TosaValues = std::vector<int64_t>;

struct TosaCall {
  const tosa::Model& model;
  const tosa::Operator& op;
  const Context& context;
  std::vector<const TosaValues*> operands;
  TosaValues result;  // Has the output's size.
  Status status;

  const tosa::Tensor& input(size_t slot = 0) const { return model.tensors[op.inputs[slot]]; }
  const tosa::Tensor& output() const { return model.tensors[op.output]; }
  const TosaValues& values(size_t slot = 0) const { return *operands[slot]; }

  // Returns `holds`. If it is false the result is undefined, and `status` says so.
  bool Require(bool holds, const char* rule);
  // Calls `element` with each index of the output, in order, and stores what it returns. Stops at a failure.
  void Fill(const std::function<int64_t(const Shape&)>& element);

  // Counts steps of work, and reports progress after every so many. Returns whether to go on.
  bool Work(int64_t steps);
  int64_t unreported_steps = 0;
};

// The place of `index` in a dense tensor. An axis of size 1 is broadcast.
size_t TosaOffset(const Shape& shape, const Shape& index);
// value * multiplier / 2^shift, rounded as RESCALE does.
int64_t TosaScale(int64_t value, int64_t multiplier, int64_t shift, bool double_round);

// Each returns false if the operator is not of its kind.
bool RunTosaElementwise(TosaCall& call);
bool RunTosaStructured(TosaCall& call);

}  // namespace markeb::reference
