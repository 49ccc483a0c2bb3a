// Reads an untrusted .tflite file into a checked model.
#pragma once

#include "formats/tflite/file/operands.h"
#include "support/context.h"
#include "support/status.h"

namespace markeb::tflite {

// Past these the reader refuses with LimitExceeded.
inline constexpr int64_t kMaxFileBytes = int64_t{512} << 20;
inline constexpr int64_t kMaxSubgraphs = 4096;
inline constexpr int64_t kMaxOperators = 100'000;  // Over all subgraphs, as is the next.
inline constexpr int64_t kMaxTensors = 400'000;
inline constexpr int64_t kMaxRank = 8;
inline constexpr int64_t kMaxTensorBytes = int64_t{256} << 20;
inline constexpr int64_t kMaxCallDepth = 16;

bool HasTfliteIdentifier(ByteSpan file);

// For a file that is no TFLite model: what it seems to be, and what to do about it.
std::string DescribeForeignFile(ByteSpan file);

// Copies `file`, checks it, infers its shapes and, unless it is already compiled, folds its shape arithmetic. Warnings
// go to Model::warnings. In the result:
// - every index is in range, each tensor but a variable has at most one writer, and subgraphs do not call themselves;
// - tensors in use are within the limits, an empty one is constant, variable or dynamic, and constants have all their
//   data;
// - an operator that InferShapes knows has its required inputs and outputs, and their shapes agree with each other,
//   with its options and with its parameters, unless a tensor is dynamic or empty, or a parameter is not constant. Even
//   then, a RESHAPE between tensors that are not dynamic keeps the number of elements.
// Element types and quantisation are not checked against the operator: with wrong ones it is valid but unusable.
StatusOr<Model> ReadModel(ByteSpan file, const Context& context = {});

// The bytes of each output, whose shapes have been inferred. The inputs are constant, but for that of SHAPE, RANK and
// ZEROS_LIKE. After a failure the operator is left to run.
using Evaluator = StatusOr<std::vector<Bytes>> (*)(const Operands&);

// As ReadModel, with another evaluator for constant operators, so that the compiler's can be checked.
StatusOr<Model> ReadModelFoldingWith(Evaluator evaluator, ByteSpan file, const Context& context);

}  // namespace markeb::tflite
