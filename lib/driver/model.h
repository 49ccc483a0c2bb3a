// A loaded file of any format.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"
#include "support/status.h"
#include "tflite/model.h"

namespace markeb::tosa {
struct Model;
}

namespace markeb::driver {

enum class Format : uint8_t { kTflite, kTosa, kRaw };

struct Model {
  Format format = Format::kTflite;
  bool compiled = false;
  // Every format is held in this form, so that one set of code reports, packages and runs them all. A raw archive is
  // a single `ethos-u` operator.
  tflite::Model tflite;
  std::shared_ptr<const tosa::Model> tosa;  // Of a TOSA source, for which `tflite` is only a shell.
  ByteSpan file;                            // In tflite.storage.
  std::vector<report::Tensor> inputs;
  std::vector<report::Tensor> outputs;
};

// Tells the format from the bytes, which are untrusted and are copied.
StatusOr<Model> LoadModel(ByteSpan file);

// "tflite", "tosa" or "raw".
const char* NameOf(Format format);

// A planned tensor is in the arena.
report::Tensor DescribeTensor(const tflite::Tensor& tensor);
std::vector<report::Tensor> DescribeTensors(const tflite::Subgraph& subgraph, const std::vector<int>& indices);

// From dense bytes or a .npy file to "raw" or "npy". `index` counts the inputs and then the outputs.
StatusOr<std::string> ConvertTensor(const Model& model, size_t index, ByteSpan content, const std::string& format);

}  // namespace markeb::driver
