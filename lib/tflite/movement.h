// Evaluates the operators that only move elements, for constant folding and for the reference kernels.
#pragma once

#include "support/status.h"
#include "tflite/operands.h"

namespace markeb::tflite {

// The bytes of each output. All inputs have their data, and the outputs have the shapes that InferShapes gives.
// Quantisation is ignored, except that padding defaults to the output's zero point. Unsupported for any other
// operator, and for element types that differ or are not whole bytes.
StatusOr<std::vector<Bytes>> MoveElements(const Operands& operands);

// For GATHER_ND and SCATTER_ND: the offset in `shape` of the first element that each row of `indices` picks. An index
// out of range, here and in GATHER, is InvalidArgument.
StatusOr<std::vector<int64_t>> IndexedOffsets(const Shape& shape, const Tensor& indices);

}  // namespace markeb::tflite
