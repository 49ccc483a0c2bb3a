// Which values make sense for a model's inputs, judged by the operators that read them.
#pragma once

#include <optional>
#include <vector>

#include "driver/run.h"

namespace markeb::driver {

// For each input of the subgraph; empty where any value will do.
std::vector<std::optional<ValueRange>> RangesOfInputs(const tflite::Model& model, int subgraph);

}  // namespace markeb::driver
