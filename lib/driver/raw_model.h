// A raw archive (.npz) as a compiled TFLite model of one operator.
#pragma once

#include "driver/model.h"

namespace markeb::driver {

StatusOr<Model> LoadRawModel(ByteSpan file);

// A .tflite file that computes the same. The archive keeps no names, signs or exact ranks, so if `original` is given,
// its inputs and outputs supply them, by position.
StatusOr<Bytes> RawModelAsTflite(const Model& raw, const Model* original);

}  // namespace markeb::driver
