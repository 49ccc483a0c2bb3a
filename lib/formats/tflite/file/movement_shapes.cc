// Shape rules for the operators that only move elements.
#include <algorithm>
#include <numeric>

#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/shape_rules.h"
#include "formats/tflite/file/shapes.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

// Beside another axis of no elements, the open one takes what the input's other axes leave.
Shapes EmptyReshapeShape(Shape input, const Shape& target) {
  Shape shape = target;
  const auto open = std::find(shape.begin(), shape.end(), -1);
  const bool has_zero = std::count(shape.begin(), shape.end(), 0) > 0;
  if (open != shape.end()) *open = 0;
  Shape sizes = shape;
  std::erase(sizes, 0);
  if (sizes.size() == shape.size() || std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; }))
    return InvalidModel("it cannot reshape %s to %s", ShapeText(input), ShapeText(target));
  std::erase(input, 0);
  if (open != shape.end() && has_zero) *open = Product(input) / CheckedProduct(sizes).value_or(INT64_MAX);
  return OneShape(shape);
}

Status CheckPartCount(const Operands& o) {
  if (o.options.count == std::ssize(o.op.outputs)) return OkStatus();
  return InvalidModel("its options ask for %d parts, but it has %d outputs", o.options.count, o.op.outputs.size());
}

Status CheckConstantIndices(const Tensor& indices, const Shape& values, int axis) {
  for (int64_t index : indices.Integers().value_or(Shape())) {
    if (index < 0 || index >= values[axis])
      return InvalidModel("index %d is out of range for axis %d of %s", index, axis, ShapeText(values));
  }
  return OkStatus();
}

// The shape of the elements of `whole` that `indices` pick: the last axis of `indices` indexes its first axes.
StatusOr<Shape> PickedShape(const Shape& whole, const Shape& indices) {
  if (indices.empty() || indices.back() < 1 || indices.back() > std::ssize(whole)) {
    return InvalidModel("indices of shape %s cannot index %s", ShapeText(indices), ShapeText(whole));
  }
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), whole.begin() + indices.back(), whole.end());
  return shape;
}

}  // namespace

Shapes ReshapeShape(const Operands& o) {
  // The second input counts if it is a list of int32, or of int64 where the options have no shape. Without either
  // source, the stored shape is the target.
  Shape shape = o.options.dims;
  if (o.has(1) && o.in(1).rank() == 1 &&
      (o.in(1).type == TensorType::kInt32 || (o.in(1).type == TensorType::kInt64 && shape.empty()))) {
    MARKEB_ASSIGN_OR_RETURN(shape, o.List(1, "new shape"));
  } else if (shape.empty() || shape == Shape{0}) {
    shape = o.out().shape;
  }
  const int64_t elements = o.in(0).ElementCount();
  if (elements == 0) return EmptyReshapeShape(o.shape(0), shape);
  Shape resolved = shape;
  const auto open = std::find(resolved.begin(), resolved.end(), -1);
  if (open != resolved.end()) *open = 1;
  const bool positive = std::all_of(resolved.begin(), resolved.end(), [](int64_t size) { return size > 0; });
  const int64_t known = positive ? CheckedProduct(resolved).value_or(0) : 0;
  if (known == 0 || (open == resolved.end() ? known != elements : elements % known != 0)) {
    return InvalidModel("it cannot reshape %s to %s", ShapeText(o.shape(0)), ShapeText(shape));
  }
  if (open != resolved.end()) *open = elements / known;
  return OneShape(resolved);
}

Shapes SqueezeShape(const Operands& o) {
  const Shape& input = o.shape(0);
  std::vector<bool> dropped(input.size(), o.options.dims.empty());
  for (int64_t value : o.options.dims) {
    MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(value, o.in(0).rank()));
    if (input[axis] != 1) return InvalidModel("it cannot squeeze axis %d of %s", axis, ShapeText(input));
    dropped[axis] = true;
  }
  Shape shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!dropped[axis] || input[axis] != 1) shape.push_back(input[axis]);
  }
  return OneShape(shape);
}

Shapes ExpandDimsShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const int axis, o.Axis(1, o.in(0).rank() + 1));
  Shape shape = o.shape(0);
  shape.insert(shape.begin() + axis, 1);
  return OneShape(shape);
}

Shapes ConcatShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.in(0).rank()));
  Shape shape = o.shape(0);
  for (size_t slot = 1; slot < o.op.inputs.size(); ++slot) {
    Shape part = o.shape(slot);
    if (part.size() == shape.size()) part[axis] = shape[axis];
    if (part != shape)
      return InvalidModel("it cannot join %s and %s along axis %d", ShapeText(o.shape(0)), ShapeText(o.shape(slot)),
                          axis);
    shape[axis] += o.shape(slot)[axis];
  }
  return OneShape(shape);
}

Shapes PackShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.in(0).rank() + 1));
  if (o.options.count != std::ssize(o.op.inputs))
    return InvalidModel("values_count is %d, but it has %d inputs", o.options.count, o.op.inputs.size());
  Shape shape = o.shape(0);
  for (size_t slot = 1; slot < o.op.inputs.size(); ++slot) {
    if (o.shape(slot) != shape)
      return InvalidModel("it cannot pack %s with %s", ShapeText(shape), ShapeText(o.shape(slot)));
  }
  shape.insert(shape.begin() + axis, o.options.count);
  return OneShape(shape);
}

Shapes UnpackShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(CheckPartCount(o));
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.in(0).rank()));
  Shape shape = o.shape(0);
  if (shape[axis] != o.options.count)
    return InvalidModel("it cannot unpack axis %d of %s into %d parts", axis, ShapeText(shape), o.options.count);
  shape.erase(shape.begin() + axis);
  return std::vector<Shape>(o.options.count, shape);
}

Shapes SplitShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(CheckPartCount(o));
  MARKEB_ASSIGN_OR_RETURN(const int axis, o.Axis(0, o.in(1).rank()));
  Shape shape = o.shape(1);
  if (shape[axis] % o.options.count != 0)
    return InvalidModel("it cannot split axis %d of %s into %d equal parts", axis, ShapeText(shape), o.options.count);
  shape[axis] /= o.options.count;
  return std::vector<Shape>(o.options.count, shape);
}

Shapes SplitVShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(CheckPartCount(o));
  MARKEB_ASSIGN_OR_RETURN(const int axis, o.Axis(2, o.in(0).rank()));
  MARKEB_ASSIGN_OR_RETURN(Shape sizes, o.List(1, "list of sizes", o.options.count));
  const int64_t rest = o.shape(0)[axis] - std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
    *open += rest;
  } else if (rest != 0) {
    return InvalidModel("its sizes do not add up to axis %d of %s", axis, ShapeText(o.shape(0)));
  }
  std::vector<Shape> shapes(sizes.size(), o.shape(0));
  for (size_t i = 0; i < sizes.size(); ++i) shapes[i][axis] = sizes[i];
  return shapes;
}

Shapes SliceShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(ResolvedSlice slice, ResolveSlice(o.subgraph, o.op));
  return OneShape(std::move(slice.shape));
}

Shapes PadShape(const Operands& o) {
  Shape shape = o.shape(0);
  if (o.has(2) && o.in(2).ElementCount() != 1)
    return InvalidModel("its fill value has shape %s; it must be one element", ShapeText(o.shape(2)));
  MARKEB_ASSIGN_OR_RETURN(const Shape amounts, o.List(1, "list of paddings", 2 * std::ssize(shape)));
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int64_t most = o.op.code == Builtin::kMirrorPad ? o.shape(0)[i / 2] - !o.options.symmetric : INT32_MAX;
    if (amounts[i] < 0 || amounts[i] > most)
      return InvalidModel("its paddings %s are out of range for the input %s", ShapeText(amounts),
                          ShapeText(o.shape(0)));
    shape[i / 2] += amounts[i];
  }
  return OneShape(shape);
}

Shapes TransposeShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape order, o.List(1, "permutation", o.in(0).rank()));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<bool> named, o.AxisSet(1, o.in(0).rank()));
  if (std::count(named.begin(), named.end(), false) > 0)
    return InvalidModel("%s is not a permutation", ShapeText(order));
  Shape shape;
  for (int64_t axis : order) shape.push_back(o.shape(0)[axis < 0 ? axis + o.in(0).rank() : axis]);
  return OneShape(shape);
}

Shapes TileShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(Shape shape, o.List(1, "list of multiples", o.in(0).rank()));
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= o.shape(0)[axis];
  return OneShape(shape);
}

Shapes ReverseShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(o.AxisSet(1, o.in(0).rank()).status());
  return OneShape(o.shape(0));
}

Shapes FillShape(const Operands& o) {
  if (o.in(1).ElementCount() != 1)
    return InvalidModel("its value has shape %s; it must be one element", ShapeText(o.shape(1)));
  MARKEB_ASSIGN_OR_RETURN(const Shape shape, o.List(0, "shape"));
  return OneShape(shape);
}

Shapes BroadcastToShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape target, o.List(1, "shape"));
  MARKEB_ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(o.shape(0), target));
  if (shape != target) return InvalidModel("it cannot broadcast %s to %s", ShapeText(o.shape(0)), ShapeText(target));
  return OneShape(shape);
}

Shapes GatherShape(const Operands& o) {
  const Shape& values = o.shape(0);
  const Shape& indices = o.shape(1);
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.in(0).rank()));
  const int64_t batch_axes = o.options.batch_dims + (o.options.batch_dims < 0 ? std::ssize(indices) : 0);
  if (batch_axes < 0 || batch_axes > axis || batch_axes > std::ssize(indices) ||
      !std::equal(indices.begin(), indices.begin() + batch_axes, values.begin())) {
    return InvalidModel("batch_dims is %d, which does not suit values %s and indices %s", o.options.batch_dims,
                        ShapeText(values), ShapeText(indices));
  }
  MARKEB_RETURN_IF_ERROR(CheckConstantIndices(o.in(1), values, axis));
  Shape shape(values.begin(), values.begin() + axis);
  shape.insert(shape.end(), indices.begin() + batch_axes, indices.end());
  shape.insert(shape.end(), values.begin() + axis + 1, values.end());
  return OneShape(shape);
}

Shapes EmbeddingShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(0), "list of indices", 1, 1));
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(1), "table", 2, kMaxRank));
  MARKEB_RETURN_IF_ERROR(CheckConstantIndices(o.in(0), o.shape(1), 0));
  Shape shape = o.shape(1);
  shape[0] = o.shape(0)[0];
  return OneShape(shape);
}

Shapes GatherNdShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape shape, PickedShape(o.shape(0), o.shape(1)));
  return OneShape(shape);
}

Shapes ScatterNdShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape shape, o.List(2, "shape"));
  MARKEB_ASSIGN_OR_RETURN(const Shape updates, PickedShape(shape, o.shape(0)));
  if (updates != o.shape(1))
    return InvalidModel("its updates have shape %s; they must have %s", ShapeText(o.shape(1)), ShapeText(updates));
  return OneShape(shape);
}

Shapes DepthBlockShape(const Operands& o) {
  const Shape& input = o.shape(0);
  MARKEB_RETURN_IF_ERROR(RequireRank(input, "input", 4, 4));
  const int64_t block = o.options.block_size;
  if (block >= 1 && o.op.code == Builtin::kDepthToSpace && input[3] % (block * block) == 0) {
    return OneShape({input[0], input[1] * block, input[2] * block, input[3] / (block * block)});
  }
  if (block >= 1 && o.op.code == Builtin::kSpaceToDepth && input[1] % block == 0 && input[2] % block == 0) {
    return OneShape({input[0], input[1] / block, input[2] / block, input[3] * block * block});
  }
  return InvalidModel("block_size is %d, which does not divide the input %s", block, ShapeText(input));
}

Shapes BatchBlockShape(const Operands& o) {
  Shape shape = o.shape(0);
  MARKEB_RETURN_IF_ERROR(RequireRank(shape, "input", 3, 4));
  MARKEB_ASSIGN_OR_RETURN(const Shape blocks, o.List(1, "block shape", std::ssize(shape) - 2));
  MARKEB_ASSIGN_OR_RETURN(const Shape margins, o.List(2, "list of paddings or crops", 2 * std::ssize(blocks)));
  const bool to_batch = o.op.code == Builtin::kSpaceToBatchNd;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t margin = margins[2 * i] + margins[2 * i + 1];
    const int64_t divided = to_batch ? shape[i + 1] + margin : shape[0];
    if (blocks[i] < 1 || std::min(margins[2 * i], margins[2 * i + 1]) < 0 || divided % blocks[i] != 0 ||
        shape[0] > INT32_MAX) {
      return InvalidModel("blocks %s and margins %s do not suit the input %s", ShapeText(blocks), ShapeText(margins),
                          ShapeText(o.shape(0)));
    }
    shape[i + 1] = to_batch ? divided / blocks[i] : shape[i + 1] * blocks[i] - margin;
    shape[0] = to_batch ? shape[0] * blocks[i] : divided / blocks[i];
  }
  return OneShape(shape);
}

}  // namespace markeb::tflite
