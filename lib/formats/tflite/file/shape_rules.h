// The rules that the operators' rows name.
#pragma once

#include "formats/tflite/file/operands.h"

namespace markeb::tflite {

using Shapes = StatusOr<std::vector<Shape>>;

inline Shapes OneShape(Shape shape) { return std::vector<Shape>{std::move(shape)}; }

Status RequireRank(const Shape& shape, const char* role, int lowest, int highest);
StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// compute_shapes.cc
Shapes SameShape(const Operands& o);
Shapes RowwiseShape(const Operands& o);
Shapes ElementwiseShape(const Operands& o);
Shapes SelectShape(const Operands& o);
Shapes ConvShape(const Operands& o);
Shapes PoolShape(const Operands& o);
Shapes TransposeConvShape(const Operands& o);
Shapes FullyConnectedShape(const Operands& o);
Shapes BatchMatmulShape(const Operands& o);
Shapes LstmShape(const Operands& o);
Shapes SvdfShape(const Operands& o);
Shapes ReducedShape(const Operands& o);
Shapes ArgShape(const Operands& o);
Shapes CumsumShape(const Operands& o);
Shapes ResizeShape(const Operands& o);
Shapes ShapeOfShape(const Operands& o);
Shapes ScalarShape(const Operands& o);
Shapes RangeShape(const Operands& o);

// movement_shapes.cc
Shapes ReshapeShape(const Operands& o);
Shapes SqueezeShape(const Operands& o);
Shapes ExpandDimsShape(const Operands& o);
Shapes ConcatShape(const Operands& o);
Shapes PackShape(const Operands& o);
Shapes UnpackShape(const Operands& o);
Shapes SplitShape(const Operands& o);
Shapes SplitVShape(const Operands& o);
Shapes SliceShape(const Operands& o);
Shapes PadShape(const Operands& o);
Shapes TransposeShape(const Operands& o);
Shapes TileShape(const Operands& o);
Shapes ReverseShape(const Operands& o);
Shapes FillShape(const Operands& o);
Shapes BroadcastToShape(const Operands& o);
Shapes GatherShape(const Operands& o);
Shapes EmbeddingShape(const Operands& o);
Shapes GatherNdShape(const Operands& o);
Shapes ScatterNdShape(const Operands& o);
Shapes DepthBlockShape(const Operands& o);
Shapes BatchBlockShape(const Operands& o);

}  // namespace markeb::tflite
