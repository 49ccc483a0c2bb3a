// Shape rules for the operators that compute.
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/shape_rules.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

Status CheckBias(const Operands& o, size_t slot, int64_t channels) {
  if (!o.has(slot) || o.in(slot).ElementCount() == channels) return OkStatus();
  return InvalidModel("its bias has %d values for %d output channels", o.in(slot).ElementCount(), channels);
}

int64_t WindowCount(Padding padding, int64_t size, int64_t extent, int64_t stride) {
  return CeilDiv(padding == Padding::kSame ? size : size - extent + 1, stride);
}

Shapes WindowedShape(const Operands& o, int64_t kernel_h, int64_t kernel_w, int64_t channels) {
  const Shape& input = o.shape(0);
  const int64_t extent_h = (kernel_h - 1) * o.options.dilation_h + 1;
  const int64_t extent_w = (kernel_w - 1) * o.options.dilation_w + 1;
  const int64_t height = WindowCount(o.options.padding, input[1], extent_h, o.options.stride_h);
  const int64_t width = WindowCount(o.options.padding, input[2], extent_w, o.options.stride_w);
  if (height < 1 || width < 1) {
    return InvalidModel("its %d x %d window does not fit the input %s without padding", extent_h, extent_w,
                        ShapeText(input));
  }
  return OneShape({input[0], height, width, channels});
}

Status FilterMismatch(const Shape& filter, const Shape& input) {
  return InvalidModel("its weights %s do not match its input %s", ShapeText(filter), ShapeText(input));
}

std::pair<int64_t, int64_t> MatrixSize(const Shape& shape, bool transposed) {
  const int64_t rows = shape[shape.size() - 2];
  return transposed ? std::pair(shape.back(), rows) : std::pair(rows, shape.back());
}

Status RequireShape(const Operands& o, size_t slot, const Shape& shape) {
  if (!o.has(slot) || o.shape(slot) == shape) return OkStatus();
  return InvalidModel("input %d has shape %s; it must be %s", slot, ShapeText(o.shape(slot)), ShapeText(shape));
}

Status RequireElements(const Operands& o, size_t slot, int64_t count) {
  if (!o.has(slot)) return InvalidModel("input %d is left out, but it is required", slot);
  if (o.in(slot).ElementCount() == count) return OkStatus();
  return InvalidModel("input %d has %d elements; it needs %d", slot, o.in(slot).ElementCount(), count);
}

}  // namespace

Shapes SameShape(const Operands& o) { return OneShape(o.shape(0)); }

Shapes RowwiseShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(0), "input", 1, kMaxRank));
  return SameShape(o);
}

Shapes ElementwiseShape(const Operands& o) {
  Shape shape = o.shape(0);
  for (size_t slot = 1; slot < o.op.inputs.size(); ++slot) {
    MARKEB_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, o.shape(slot)));
  }
  return OneShape(shape);
}

// The first SELECT also takes one condition for each index of the first axis.
Shapes SelectShape(const Operands& o) {
  const Shape& values = o.shape(1);
  const bool by_row = !values.empty() && o.shape(0) == Shape{values[0]};
  return by_row && values == o.shape(2) ? OneShape(values) : ElementwiseShape(o);
}

Shapes ConvShape(const Operands& o) {
  const Shape& input = o.shape(0);
  const Shape& filter = o.shape(1);
  MARKEB_RETURN_IF_ERROR(RequireRank(input, "input", 4, 4));
  MARKEB_RETURN_IF_ERROR(RequireRank(filter, "filter", 4, 4));
  if (input[3] == 0 || o.in(1).ElementCount() == 0) return FilterMismatch(filter, input);
  const bool depthwise = o.op.code == Builtin::kDepthwiseConv2d;
  const bool matches = depthwise ? filter[0] == 1 && filter[3] % input[3] == 0
                                 : input[3] % filter[3] == 0 && filter[0] % (input[3] / filter[3]) == 0;
  if (!matches) return FilterMismatch(filter, input);
  const int64_t channels = filter[depthwise ? 3 : 0];
  MARKEB_RETURN_IF_ERROR(CheckBias(o, 2, channels));
  return WindowedShape(o, filter[1], filter[2], channels);
}

Shapes PoolShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(0), "input", 4, 4));
  return WindowedShape(o, o.options.filter_h, o.options.filter_w, o.shape(0)[3]);
}

Shapes TransposeConvShape(const Operands& o) {
  const Shape& filter = o.shape(1);
  const Shape& input = o.shape(2);
  MARKEB_RETURN_IF_ERROR(RequireRank(input, "input", 4, 4));
  MARKEB_RETURN_IF_ERROR(RequireRank(filter, "filter", 4, 4));
  if (filter[3] != input[3]) return FilterMismatch(filter, input);
  MARKEB_RETURN_IF_ERROR(CheckBias(o, 3, filter[0]));
  MARKEB_ASSIGN_OR_RETURN(const Shape shape, o.List(0, "output shape", 4));
  if (shape[0] != input[0] || shape[1] < 1 || shape[2] < 1 || shape[3] != filter[0]) {
    return InvalidModel("its output shape %s does not match its input %s and filter %s", ShapeText(shape),
                        ShapeText(input), ShapeText(filter));
  }
  return OneShape(shape);
}

Shapes FullyConnectedShape(const Operands& o) {
  const Shape& weights = o.shape(1);
  MARKEB_RETURN_IF_ERROR(RequireRank(weights, "weight matrix", 2, 2));
  Shape shape = o.shape(0);
  const int64_t elements = o.in(0).ElementCount();
  const bool keeps_dims = o.options.keep_dims;
  if (weights[1] == 0 || elements % weights[1] != 0 || (keeps_dims && (shape.empty() || shape.back() != weights[1])))
    return FilterMismatch(weights, shape);
  MARKEB_RETURN_IF_ERROR(CheckBias(o, 2, weights[0]));
  if (!keeps_dims) shape = {elements / weights[1], 0};
  shape.back() = weights[0];
  // The shuffled format has a second output, a workspace.
  if (o.options.shuffled_weights && o.op.outputs.size() == 2) return std::vector<Shape>{shape, o.out(1).shape};
  return OneShape(shape);
}

Shapes BatchMatmulShape(const Operands& o) {
  const Shape& a = o.shape(0);
  const Shape& b = o.shape(1);
  MARKEB_RETURN_IF_ERROR(RequireRank(a, "first input", 2, kMaxRank));
  MARKEB_RETURN_IF_ERROR(RequireRank(b, "second input", 2, kMaxRank));
  const auto [rows, a_depth] = MatrixSize(a, o.options.adj_x);
  const auto [b_depth, columns] = MatrixSize(b, o.options.adj_y);
  if (a_depth != b_depth) return InvalidModel("matrices %s and %s cannot be multiplied", ShapeText(a), ShapeText(b));
  MARKEB_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2}));
  shape.insert(shape.end(), {rows, columns});
  return OneShape(shape);
}

Shapes LstmShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(0), "input", 3, 3));
  for (size_t slot = 0; slot < lstm_slot::kCount; ++slot) {
    // Without its first weights, the input gate is coupled to the forget gate.
    const bool is_optional =
        !o.has(lstm_slot::kInputWeights) &&
        (slot == lstm_slot::kInputWeights || slot == lstm_slot::kStateWeights || slot == lstm_slot::kBiases);
    if (lstm_slot::IsPlain(slot) && !is_optional && !o.has(slot))
      return InvalidModel("input %d is left out, but it is required", slot);
  }
  if (o.options.diagonal_recurrent) return Unsupported("diagonal weights");
  const Shape& recurrent = o.shape(lstm_slot::kStateWeights + 3);
  MARKEB_RETURN_IF_ERROR(RequireRank(recurrent, "recurrent weight matrix", 2, 2));
  Shape shape = o.shape(0);
  const int64_t batch = shape[o.options.time_major ? 1 : 0];
  const int64_t cells = recurrent[0];
  const int64_t outputs = recurrent[1];
  for (size_t gate = 0; gate < 4; ++gate) {
    MARKEB_RETURN_IF_ERROR(RequireShape(o, lstm_slot::kInputWeights + gate, {cells, shape[2]}));
    MARKEB_RETURN_IF_ERROR(RequireShape(o, lstm_slot::kStateWeights + gate, {cells, outputs}));
    MARKEB_RETURN_IF_ERROR(CheckBias(o, lstm_slot::kBiases + gate, cells));
  }
  if (!o.has(lstm_slot::kProjection) && cells != outputs)
    return InvalidModel("it has %d cells and %d outputs, but no projection", cells, outputs);
  MARKEB_RETURN_IF_ERROR(RequireElements(o, lstm_slot::kHidden, batch * outputs));
  MARKEB_RETURN_IF_ERROR(RequireElements(o, lstm_slot::kCell, batch * cells));
  shape[2] = outputs;
  return OneShape(shape);
}

Shapes SvdfShape(const Operands& o) {
  for (size_t slot = 0; slot < 3; ++slot)
    MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(slot), "input or weight matrix", 2, 2));
  const int64_t batch = o.shape(0)[0];
  const int64_t filters = o.shape(1)[0];
  if (o.options.count < 1 || filters % o.options.count != 0)
    return InvalidModel("its rank is %d, which does not divide %d filters", o.options.count, filters);
  if (o.shape(1)[1] != o.shape(0)[1] || o.shape(2)[0] != filters) return FilterMismatch(o.shape(1), o.shape(0));
  MARKEB_RETURN_IF_ERROR(CheckBias(o, 3, filters / o.options.count));
  MARKEB_RETURN_IF_ERROR(RequireElements(o, 4, batch * o.in(2).ElementCount()));
  return OneShape({batch, filters / o.options.count});
}

Shapes ReducedShape(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<bool> reduced, o.AxisSet(1, o.in(0).rank()));
  Shape shape;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || o.options.keep_dims) shape.push_back(reduced[axis] ? 1 : o.shape(0)[axis]);
  }
  return OneShape(shape);
}

Shapes ArgShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(o.Axis(1, o.in(0).rank()).status());
  return ReducedShape(o);
}

Shapes CumsumShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(o.Axis(1, o.in(0).rank()).status());
  return SameShape(o);
}

Shapes ResizeShape(const Operands& o) {
  MARKEB_RETURN_IF_ERROR(RequireRank(o.shape(0), "input", 4, 4));
  MARKEB_ASSIGN_OR_RETURN(const Shape size, o.List(1, "size", 2));
  if (size[0] < 1 || size[1] < 1) return InvalidModel("its size is %s; both must be at least 1", ShapeText(size));
  return OneShape({o.shape(0)[0], size[0], size[1], o.shape(0)[3]});
}

Shapes ShapeOfShape(const Operands& o) { return OneShape({o.in(0).rank()}); }

Shapes ScalarShape(const Operands&) { return OneShape({}); }

Shapes RangeShape(const Operands& o) {
  if (!IntegerTypeOf(o.in(0).type)) return Unsupported("a range of real numbers");
  MARKEB_ASSIGN_OR_RETURN(const Shape start, o.List(0, "start", 1));
  MARKEB_ASSIGN_OR_RETURN(const Shape limit, o.List(1, "limit", 1));
  MARKEB_ASSIGN_OR_RETURN(const Shape delta, o.List(2, "delta", 1));
  if (delta[0] == 0) return InvalidModel("its delta is 0");
  return OneShape({CeilDiv(delta[0] > 0 ? limit[0] - start[0] : start[0] - limit[0], std::abs(delta[0]))});
}

}  // namespace markeb::tflite
