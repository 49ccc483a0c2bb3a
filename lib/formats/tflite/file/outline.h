// A TFLite model in the terms that all formats share.
#pragma once

#include <vector>

#include "formats/tflite/file/model.h"
#include "model/outline.h"

namespace markeb::tflite {

// A planned tensor is in the arena.
model::Tensor OutlineOf(const Tensor& tensor);
model::Subgraph OutlineOf(const Subgraph& subgraph);

// With a printable name.
model::Tensor Shown(const Tensor& tensor);
model::Interface ShownInterface(const Subgraph& subgraph);

}  // namespace markeb::tflite
