// TOSA's rules for the operands, attributes and result of each operator.
#pragma once

#include "formats/tosa/file/model.h"
#include "support/status.h"

namespace markeb::tosa {

// Unsupported for floating-point operators, control flow, variables and custom operators.
Status CheckInProfile(Code code);

// Checks counts, types, attributes and shapes, and that zero points, scales, tables and shapes are constants within
// their ranges. The tensors' own sizes are within the reader's limits.
Status CheckOperator(const Model& model, const Operator& op);

}  // namespace markeb::tosa
