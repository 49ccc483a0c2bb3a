#include "driver/model.h"

#include <map>

#include "driver/raw_model.h"
#include "driver/tosa_source.h"
#include "emit/raw_archive.h"
#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/reader.h"
#include "formats/tosa/file/reader.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

StatusOr<Model> LoadTflite(ByteSpan file) {
  Model model;
  MARKEB_ASSIGN_OR_RETURN(model.tflite, tflite::ReadModel(file));
  model.file = *model.tflite.storage.front();
  model.compiled = tflite::IsCompiled(model.tflite);
  const tflite::Subgraph& main = model.tflite.subgraphs.front();
  model.inputs = DescribeTensors(main, main.inputs);
  model.outputs = DescribeTensors(main, main.outputs);
  return model;
}

std::vector<report::Signature::Entry> DescribeEntries(const tflite::Subgraph& subgraph, const std::vector<int>& tensors,
                                                      const std::vector<tflite::SignatureEntry>& entries) {
  std::map<int, std::string> aliases;
  for (const tflite::SignatureEntry& entry : entries) aliases.emplace(entry.tensor, report::Printable(entry.name));
  std::vector<report::Signature::Entry> described;
  described.reserve(tensors.size());
  for (const int tensor : tensors) described.push_back({aliases[tensor], DescribeTensor(subgraph.tensors[tensor])});
  return described;
}

}  // namespace

StatusOr<Model> LoadModel(ByteSpan file) {
  if (tosa::HasTosaIdentifier(file)) return LoadTosaModel(file);
  if (!tflite::HasTfliteIdentifier(file) && emit::IsRawArchive(file)) return LoadRawModel(file);
  return LoadTflite(file);
}

StatusOr<Model> WithSignature(Model model, const std::string& key) {
  std::string keys;
  for (const tflite::Signature& signature : model.tflite.signatures) {
    keys += (keys.empty() ? "'" : ", '") + signature.key + "'";
    if (signature.key != key) continue;
    const tflite::Subgraph& subgraph = model.tflite.subgraphs[signature.subgraph];
    model.entry = signature.subgraph;
    model.inputs = DescribeTensors(subgraph, subgraph.inputs);
    model.outputs = DescribeTensors(subgraph, subgraph.outputs);
    return model;
  }
  return InvalidArgument("the model has no signature '%s'; it has %s", key, keys.empty() ? "none" : keys);
}

const char* NameOf(Format format) {
  constexpr const char* kNames[] = {"tflite", "tosa", "raw"};
  return kNames[static_cast<int>(format)];
}

report::Tensor DescribeTensor(const tflite::Tensor& tensor) {
  const bool planned = tensor.arena_offset != tflite::kUnplanned;
  return {.name = report::Printable(tensor.name),
          .type = tflite::NameOf(tensor.type),
          .shape = tensor.shape,
          .element_bytes = tflite::BitsOf(tensor.type) / 8,
          .size_bytes = tensor.ByteSize(),
          .scales = tensor.quantization.scales,
          .zero_points = tensor.quantization.zero_points,
          .region = planned ? target::kArenaRegion : report::kNoRegion,
          .offset = planned ? tensor.arena_offset : 0};
}

std::vector<report::Tensor> DescribeTensors(const tflite::Subgraph& subgraph, const std::vector<int>& indices) {
  std::vector<report::Tensor> tensors;
  tensors.reserve(indices.size());
  for (int index : indices) tensors.push_back(DescribeTensor(subgraph.tensors[index]));
  return tensors;
}

std::vector<report::Signature> DescribeSignatures(const tflite::Model& model) {
  // Signatures can share a subgraph, so a small file could otherwise ask for a report of any size.
  int64_t tensors_left = tflite::kMaxTensors / 16;
  std::vector<report::Signature> signatures;
  for (const tflite::Signature& signature : model.signatures) {
    const tflite::Subgraph& subgraph = model.subgraphs[signature.subgraph];
    report::Signature& described = signatures.emplace_back();
    described.key = report::Printable(signature.key);
    described.subgraph = signature.subgraph;
    tensors_left -= std::ssize(subgraph.inputs) + std::ssize(subgraph.outputs);
    if (tensors_left < 0) continue;
    described.inputs = DescribeEntries(subgraph, subgraph.inputs, signature.inputs);
    described.outputs = DescribeEntries(subgraph, subgraph.outputs, signature.outputs);
  }
  return signatures;
}

}  // namespace markeb::driver
