// Evaluates arithmetic on numbers that are not quantised, for constant folding.
#pragma once

#include "formats/tflite/file/operands.h"
#include "support/status.h"

namespace markeb::tflite {

// The bytes of the output of SHAPE, RANK, RANGE or CAST, or of a binary operator or reduction on int32, int64 or
// float32. The inputs have their data, and the output has the shape that InferShapes gives. Integers wrap. Unsupported
// for anything else, and InvalidArgument for an integer division by zero.
StatusOr<Bytes> ComputePlain(const Operands& operands);

}  // namespace markeb::tflite
