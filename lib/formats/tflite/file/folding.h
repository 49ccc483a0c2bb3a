// Reading a model with another evaluator for its constant operators, so that the reader's own can be checked.
#pragma once

#include <vector>

#include "formats/tflite/file/operands.h"
#include "support/context.h"
#include "support/status.h"

namespace markeb::tflite {

// The bytes of each output, whose shapes have been inferred. The inputs are constant, but for that of SHAPE, RANK and
// ZEROS_LIKE. After a failure the operator is left to run.
using Evaluator = StatusOr<std::vector<Bytes>> (*)(const Operands&);

// As ReadModel.
StatusOr<Model> ReadModelFoldingWith(Evaluator evaluator, ByteSpan file, const Context& context);

}  // namespace markeb::tflite
