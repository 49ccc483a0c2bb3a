// TFLite files, compiled or not, as models.
#pragma once

#include <memory>

#include "model/model.h"

namespace markeb::tflite {

// `file` is untrusted, and is copied.
StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file);

// Compiled files in one array, with equal constants stored once. Each starts at the offset that `starts` gets for it.
StatusOr<Bytes> JoinFiles(std::span<const ByteSpan> files, std::vector<int64_t>& starts);

}  // namespace markeb::tflite
