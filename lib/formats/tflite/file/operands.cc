#include "formats/tflite/file/operands.h"

#include <algorithm>
#include <cmath>

#include "support/math.h"

namespace markeb::tflite {

StatusOr<std::vector<int64_t>> Operands::List(size_t slot, const char* name, int64_t count) const {
  const Tensor& tensor = in(slot);
  if (!IntegerTypeOf(tensor.type))
    return InvalidModel("the type of its %s is %s; it must be an integer", name, NameOf(tensor.type));
  if (count >= 0 && tensor.ElementCount() != count) {
    return InvalidModel("its %s has %d values; it needs %d", name, tensor.ElementCount(), count);
  }
  constexpr int64_t kLongestList = 64;
  if (count < 0 && tensor.ElementCount() > kLongestList)
    return Unsupported("its %s has %d values, too many for a list of axes", name, tensor.ElementCount());
  std::optional<std::vector<int64_t>> values = tensor.Integers();
  if (!values) return Unsupported("its %s is computed at run time", name);
  for (int64_t& value : *values) value = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
  return *std::move(values);
}

StatusOr<int> Operands::Axis(size_t slot, int rank) const {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> axis, List(slot, "axis", 1));
  return NormaliseAxis(axis[0], rank);
}

StatusOr<std::vector<bool>> Operands::AxisSet(size_t slot, int rank) const {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> axes, List(slot, "list of axes"));
  std::vector<bool> set(rank);
  if (rank == 0) return set;
  for (int64_t value : axes) {
    MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(value, rank));
    set[axis] = true;
  }
  return set;
}

bool HasUnusableScale(const Subgraph& subgraph, const Operator& op) {
  if (op.code == Builtin::kCast || op.code == Builtin::kCustom) return false;
  const auto is_unusable = [&](int index) {
    if (index == kNoTensor) return false;
    const Tensor& tensor = subgraph.tensors[index];
    if (tensor.type != TensorType::kInt8 && tensor.type != TensorType::kUint8 && tensor.type != TensorType::kInt16)
      return false;
    const std::vector<float>& scales = tensor.quantization.scales;
    return scales.empty() ||
           !std::all_of(scales.begin(), scales.end(), [](float scale) { return std::isfinite(scale) && scale > 0; });
  };
  return std::any_of(op.inputs.begin(), op.inputs.end(), is_unusable) ||
         std::any_of(op.outputs.begin(), op.outputs.end(), is_unusable);
}

StatusOr<int> NormaliseAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return InvalidModel("axis %d is out of range for rank %d", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t SizeBetween(const Shape& shape, size_t begin, size_t end) {
  return Product(std::span(shape).subspan(begin, end - begin));
}

std::vector<int64_t> StridesOf(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = SizeBetween(shape, axis + 1, shape.size());
  return strides;
}

std::vector<int64_t> BroadcastStrides(const Shape& from, const Shape& to) {
  std::vector<int64_t> strides = StridesOf(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

StatusOr<std::vector<int64_t>> ReductionStrides(const Operands& operands) {
  Shape kept = operands.shape(0);
  MARKEB_ASSIGN_OR_RETURN(const std::vector<bool> reduced, operands.AxisSet(1, operands.in(0).rank()));
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
  }
  return BroadcastStrides(kept, operands.shape(0));
}

}  // namespace markeb::tflite
