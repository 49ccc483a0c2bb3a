// Which values make sense for a model's inputs, judged by the operators that read them.
#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"
#include "model/session.h"

namespace markeb::tflite {

// For each input of the subgraph; empty where any value will do.
std::vector<std::optional<model::ValueRange>> RangesOfInputs(const Model& model, int subgraph);

}  // namespace markeb::tflite
