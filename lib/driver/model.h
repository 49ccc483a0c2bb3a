// A loaded file of any format.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file/model.h"
#include "report/report.h"
#include "support/status.h"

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
  int entry = 0;                            // The subgraph that has these inputs and outputs.
  std::vector<report::Tensor> inputs;
  std::vector<report::Tensor> outputs;
};

// Tells the format from the bytes, which are untrusted and are copied.
StatusOr<Model> LoadModel(ByteSpan file);

// The same model, with the inputs and outputs of a signature's subgraph. An unknown key's error lists the known ones.
StatusOr<Model> WithSignature(Model model, const std::string& key);

// "tflite", "tosa" or "raw".
const char* NameOf(Format format);

// A planned tensor is in the arena.
report::Tensor DescribeTensor(const tflite::Tensor& tensor);
std::vector<report::Tensor> DescribeTensors(const tflite::Subgraph& subgraph, const std::vector<int>& indices);
std::vector<report::Signature> DescribeSignatures(const tflite::Model& model);

}  // namespace markeb::driver
