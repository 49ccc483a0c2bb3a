// The session for TFLite files, compiled or not.
#pragma once

#include "formats/tflite/file/model.h"
#include "model/session.h"

namespace markeb::tflite {

StatusOr<std::unique_ptr<model::Session>> OpenSession(Model model, const model::RunOptions& options);

// As in model::Model.
bool HasState(const Model& model);
std::string KeyPrefix(const Model& model, int subgraph);

}  // namespace markeb::tflite
