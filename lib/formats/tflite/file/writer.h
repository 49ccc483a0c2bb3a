// Writes a model as a .tflite file.
#pragma once

#include <span>

#include "formats/tflite/file/model.h"
#include "support/status.h"

namespace markeb::tflite {

// Options are copied from each operator's record, not encoded from Operator::options. Tensors that nothing uses are
// dropped, equal constants are stored once, and a memory plan is written if any tensor has an arena offset.
StatusOr<Bytes> WriteModel(const Model& model);

// Several files in one, with equal constants stored once. File i starts at i * kJoinedFileStride and runs to the end.
inline constexpr int64_t kJoinedFileStride = 32;
StatusOr<Bytes> WriteJoinedModels(std::span<const Model> models);

// A model of `op` alone. Its inputs are the operator's inputs that are neither constant, variable nor left out, each
// once, in order; its outputs are the operator's.
Model SingleOperatorModel(const Model& model, const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
