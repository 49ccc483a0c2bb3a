// The compiler's own evaluation of constants. The inputs have their data, and the outputs have the shapes that
// InferShapes gives.
#pragma once

#include "formats/tflite/file/operands.h"
#include "support/status.h"

namespace markeb::tflite {

// The bytes of each output, from one of the next two.
StatusOr<std::vector<Bytes>> EvaluateForCompiler(const Operands& operands);

// The operators that only move elements. Quantisation is ignored, except that padding defaults to the output's zero
// point. Unsupported for any other operator, and for element types that differ or are not whole bytes.
// InvalidArgument for an index out of range.
StatusOr<std::vector<Bytes>> MoveElements(const Operands& operands);

// SHAPE, RANK, RANGE, CAST, comparisons of plain integers, logic, and binary operators and reductions on int32, int64
// or float32. Integers wrap. Unsupported for anything else, and InvalidArgument for an integer division by zero.
StatusOr<Bytes> ComputePlain(const Operands& operands);

// One element of such a binary operator, after its fused clamp.
float CombineFloats(const Operator& op, float a, float b);

}  // namespace markeb::tflite
