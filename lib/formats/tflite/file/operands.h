// An operator's tensors by slot, and the parameters that it takes as constant tensors.
#pragma once

#include "formats/tflite/file/model.h"
#include "support/status.h"

namespace markeb::tflite {

struct Operands {
  const Subgraph& subgraph;
  const Operator& op;
  const Options& options = op.options;

  bool has(size_t slot) const { return op.input(slot) != kNoTensor; }
  const Tensor& in(size_t slot) const { return subgraph.tensors[op.inputs[slot]]; }
  const Tensor& out(size_t slot = 0) const { return subgraph.tensors[op.outputs[slot]]; }
  const Shape& shape(size_t slot) const { return in(slot).shape; }

  // The values of a list such as axes or bounds, limited to the range of an int32. Unsupported if it is not constant.
  // A negative `count` allows any length that a list can sensibly have.
  StatusOr<std::vector<int64_t>> List(size_t slot, const char* name, int64_t count = -1) const;

  // The single axis in `slot`, counted from the front of `rank` axes.
  StatusOr<int> Axis(size_t slot, int rank) const;

  // Which of `rank` axes the list in `slot` names.
  StatusOr<std::vector<bool>> AxisSet(size_t slot, int rank) const;
};

// The inputs of UNIDIRECTIONAL_SEQUENCE_LSTM. Each of the first three starts a group for the input, forget, cell and
// output gates.
namespace lstm_slot {
inline constexpr size_t kInputWeights = 1, kStateWeights = 5, kBiases = 12;
inline constexpr size_t kPeepholes = 9, kProjection = 16, kHidden = 18, kCell = 19, kNormalisation = 20, kCount = 24;

// TFLite Micro's kernel takes exactly these.
constexpr bool IsPlain(size_t slot) {
  return slot < kPeepholes || (slot >= kBiases && slot < kProjection) || slot == kHidden || slot == kCell;
}
}  // namespace lstm_slot

// Whether one of the operator's 8-bit or 16-bit tensors has no scale, or one that is not positive and finite. A CAST
// and a custom operator need none.
bool HasUnusableScale(const Subgraph& subgraph, const Operator& op);

StatusOr<int> NormaliseAxis(int64_t axis, int rank);

// The product of the dimensions from `begin` up to `end`.
int64_t SizeBetween(const Shape& shape, size_t begin, size_t end);

// In elements, of a dense tensor.
std::vector<int64_t> StridesOf(const Shape& shape);

// The strides with which a tensor of shape `from` is read when it is broadcast to `to`.
std::vector<int64_t> BroadcastStrides(const Shape& from, const Shape& to);

// For a reduction over the axes in slot 1: the strides that take each input element to its output element.
StatusOr<std::vector<int64_t>> ReductionStrides(const Operands& operands);

// Calls visit(a, b) for each element of `shape` in order, with its offsets under two sets of strides.
template <typename Visit>
void ForEachOffset(const Shape& shape, const std::vector<int64_t>& strides_a, const std::vector<int64_t>& strides_b,
                   Visit visit) {
  if (shape.empty()) return visit(0, 0);
  const int last = static_cast<int>(shape.size()) - 1;
  Shape index(shape.size());
  int64_t a = 0;
  int64_t b = 0;
  for (int axis = 0; axis >= 0;) {
    for (int64_t i = 0; i < shape[last]; ++i) visit(a + i * strides_a[last], b + i * strides_b[last]);
    for (axis = last - 1; axis >= 0; --axis) {
      a += strides_a[axis];
      b += strides_b[axis];
      if (++index[axis] < shape[axis]) break;
      a -= strides_a[axis] * shape[axis];
      b -= strides_b[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace markeb::tflite
