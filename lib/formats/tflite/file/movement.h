// Evaluates the operators that only move elements, for constant folding.
#pragma once

#include "formats/tflite/file/operands.h"
#include "support/status.h"

namespace markeb::tflite {

// The bytes of each output. All inputs have their data, and the outputs have the shapes that InferShapes gives.
// Quantisation is ignored, except that padding defaults to the output's zero point. Unsupported for any other
// operator, and for element types that differ or are not whole bytes. InvalidArgument for an index out of range.
StatusOr<std::vector<Bytes>> MoveElements(const Operands& operands);

}  // namespace markeb::tflite
