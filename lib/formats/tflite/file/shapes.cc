#include "formats/tflite/file/shapes.h"

#include <algorithm>

#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/shape_rules.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

Status CheckArity(const Operator& op, const Slots& slots) {
  const int64_t count = std::ssize(op.inputs);
  if (count < slots.required) return InvalidModel("it has %d inputs; it needs at least %d", count, slots.required);
  if (count > slots.most) return InvalidModel("it has %d inputs; it takes at most %d", count, slots.most);
  for (int64_t slot = 0; slot < (slots.most == kAnyCount ? count : slots.required); ++slot) {
    if (op.inputs[slot] == kNoTensor) return InvalidModel("input %d is left out, but it is required", slot);
  }
  if (op.outputs.empty() || (op.outputs.size() > 1 && !slots.many_outputs)) {
    return InvalidModel("it has %d outputs; it needs %s", op.outputs.size(), slots.many_outputs ? "at least 1" : "1");
  }
  return OkStatus();
}

// A list of no integers is an ordinary parameter: the shape of a scalar, or no axes.
bool IsEmptyData(const Tensor& tensor) {
  const bool is_list = tensor.rank() == 1 && (tensor.type == TensorType::kInt32 || tensor.type == TensorType::kInt64);
  return tensor.ElementCount() == 0 && !(is_list && tensor.is_constant);
}

StatusOr<ResolvedSlice> ResolvePlainSlice(const Operands& o) {
  const Shape& input = o.shape(0);
  MARKEB_ASSIGN_OR_RETURN(const Shape begin, o.List(1, "begin", std::ssize(input)));
  MARKEB_ASSIGN_OR_RETURN(const Shape size, o.List(2, "size", std::ssize(input)));
  ResolvedSlice slice;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t count = size[axis] == -1 ? input[axis] - begin[axis] : size[axis];
    if (begin[axis] < 0 || count < 0 || begin[axis] + count > input[axis]) {
      return InvalidModel("begin %s and size %s do not lie inside the input %s", ShapeText(begin), ShapeText(size),
                          ShapeText(input));
    }
    slice.ranges.push_back({begin[axis], 1, count});
    slice.shape.push_back(count);
  }
  return slice;
}

// Python's rules: a negative index counts from the end, and a bound past either end stops there.
AxisRange StridedRange(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end, int64_t step,
                       bool end_is_offset) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = step > 0 ? size : size - 1;
  const auto resolve = [&](int64_t index) { return std::clamp(index < 0 ? index + size : index, lowest, highest); };
  const int64_t first = begin ? resolve(*begin) : step > 0 ? lowest : highest;
  const int64_t last = end ? resolve(*end + (end_is_offset ? first : 0)) : step > 0 ? highest : lowest;
  const int64_t count = step > 0 ? CeilDiv(last - first, step) : CeilDiv(first - last, -step);
  return {first, step, std::max<int64_t>(count, 0)};
}

StatusOr<ResolvedSlice> ResolveStridedSlice(const Operands& o) {
  const Shape& input = o.shape(0);
  MARKEB_ASSIGN_OR_RETURN(Shape begin, o.List(1, "begin"));
  MARKEB_ASSIGN_OR_RETURN(const Shape end, o.List(2, "end", std::ssize(begin)));
  MARKEB_ASSIGN_OR_RETURN(const Shape steps, o.List(3, "strides", std::ssize(begin)));
  const auto has = [](int32_t mask, size_t i) { return i < 32 && (static_cast<uint32_t>(mask) >> i & 1) != 0; };
  const Options& options = o.options;
  // The run-times read only as many bounds as there are axes.
  if (options.ellipsis_mask == 0 && options.new_axis_mask == 0) begin.resize(std::min(begin.size(), input.size()));
  size_t named_axes = 0;
  for (size_t i = 0; i < begin.size(); ++i)
    named_axes += !has(options.ellipsis_mask, i) && !has(options.new_axis_mask, i);
  if (named_axes > input.size()) return InvalidModel("it slices %d axes of the input %s", named_axes, ShapeText(input));

  ResolvedSlice slice;
  size_t unnamed_axes = input.size() - named_axes;
  const auto take_unnamed_axes = [&] {
    for (; unnamed_axes > 0; --unnamed_axes) {
      slice.shape.push_back(input[slice.ranges.size()]);
      slice.ranges.push_back({0, 1, slice.shape.back()});
    }
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    if (has(options.ellipsis_mask, i)) {
      take_unnamed_axes();
      continue;
    }
    if (has(options.new_axis_mask, i)) {
      slice.shape.push_back(1);
      continue;
    }
    if (steps[i] == 0) return InvalidModel("its strides are %s; a stride cannot be 0", ShapeText(steps));
    const int64_t size = input[slice.ranges.size()];
    const auto bound = [&](int32_t mask, int64_t value) { return has(mask, i) ? std::nullopt : std::optional(value); };
    AxisRange range = StridedRange(size, bound(options.begin_mask, begin[i]), bound(options.end_mask, end[i]), steps[i],
                                   options.end_is_offset);
    if (!has(options.shrink_axis_mask, i)) {
      slice.shape.push_back(range.count);
    } else if (range.begin >= 0 && range.begin < size) {
      range = {range.begin, 1, 1};
    } else {
      return InvalidModel("index %d is out of range for axis %d of %s", begin[i], slice.ranges.size(),
                          ShapeText(input));
    }
    slice.ranges.push_back(range);
  }
  take_unnamed_axes();
  return slice;
}

StatusOr<InferredShapes> Apply(ShapeRule rule, const Subgraph& subgraph, const Operator& op) {
  using Kind = InferredShapes::Kind;
  Shapes shapes = rule({subgraph, op});
  if (shapes.status().code() == error::kUnsupported) return InferredShapes{Kind::kNeedsValues};
  if (!shapes.ok()) return shapes.status();
  if (shapes->size() != op.outputs.size())
    return InvalidModel("it has %d outputs; it needs %d", op.outputs.size(), shapes->size());
  const auto is_empty = [](const Shape& shape) { return std::find(shape.begin(), shape.end(), 0) != shape.end(); };
  const Kind kind = std::all_of(shapes->begin(), shapes->end(), is_empty) ? Kind::kEmpty : Kind::kInferred;
  return InferredShapes{kind, *std::move(shapes)};
}

}  // namespace

Status RequireRank(const Shape& shape, const char* role, int lowest, int highest) {
  if (std::ssize(shape) >= lowest && std::ssize(shape) <= highest) return OkStatus();
  return InvalidModel("its %s has shape %s; the rank must be %s%d", role, ShapeText(shape),
                      lowest == highest            ? ""
                      : std::ssize(shape) < lowest ? "at least "
                                                   : "at most ",
                      std::ssize(shape) < lowest ? lowest : highest);
}

StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size != shorter[i] && size != 1 && shorter[i] != 1)
      return InvalidModel("shapes %s and %s do not broadcast", ShapeText(a), ShapeText(b));
    if (size == 1) size = shorter[i];
  }
  return result;
}

StatusOr<ResolvedSlice> ResolveSlice(const Subgraph& subgraph, const Operator& op) {
  return op.code == Builtin::kSlice ? ResolvePlainSlice({subgraph, op}) : ResolveStridedSlice({subgraph, op});
}

StatusOr<InferredShapes> InferShapes(const Subgraph& subgraph, const Operator& op) {
  using Kind = InferredShapes::Kind;
  const OperatorRow& row = RowOf(op.code);
  if (row.shape_rule == nullptr) return InferredShapes{Kind::kUnknownOperator};
  MARKEB_RETURN_IF_ERROR(CheckArity(op, row.slots));
  bool reads_empty = false;
  for (int input : op.inputs) {
    if (input == kNoTensor) continue;
    if (subgraph.tensors[input].is_dynamic) return InferredShapes{Kind::kNeedsValues};
    reads_empty |= IsEmptyData(subgraph.tensors[input]);
  }
  if (reads_empty && op.code != Builtin::kShape && op.code != Builtin::kRank) return InferredShapes{Kind::kEmpty};
  return Apply(row.shape_rule, subgraph, op);
}

StatusOr<InferredShapes> InferShapesAtRunTime(const Subgraph& subgraph, const Operator& op) {
  MARKEB_ASSIGN_OR_RETURN(InferredShapes inferred, InferShapes(subgraph, op));
  if (inferred.kind != InferredShapes::Kind::kEmpty || !inferred.shapes.empty()) return inferred;
  return Apply(RowOf(op.code).shape_rule, subgraph, op);
}

}  // namespace markeb::tflite
