// An unspoilt model, source or compiled.
#pragma once

#include <vector>

#include "data_flow.h"
#include "formats/tflite/file/model.h"

namespace markeb::mutation {

struct Subject {
  tflite::Model model;
  std::vector<tflite::Stream> streams;
  std::vector<DataFlow> flows;  // One for each stream.

  ByteSpan file() const { return *model.storage.front(); }
};

}  // namespace markeb::mutation
