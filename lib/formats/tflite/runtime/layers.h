// A TFLite model's operators, as verification sees them.
#pragma once

#include <vector>

#include "formats/tflite/file/model.h"
#include "model/layer.h"

namespace markeb::tflite {

// One for each operator, subgraph after subgraph.
std::vector<model::Layer> DescribeLayers(const Model& model);

}  // namespace markeb::tflite
