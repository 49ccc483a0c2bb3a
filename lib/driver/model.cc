#include "driver/model.h"

#include "driver/raw_model.h"
#include "driver/tosa_source.h"
#include "emit/npy.h"
#include "emit/raw_archive.h"
#include "report/text.h"
#include "tflite/compiled.h"
#include "tflite/reader.h"
#include "tosa/reader.h"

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

std::vector<int64_t> WithoutOnes(std::vector<int64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

StatusOr<ByteSpan> DenseBytes(const report::Tensor& tensor, bool sign_is_known, ByteSpan content) {
  // Raw bytes can start as a .npy file does, but then they are not longer than the tensor.
  if (std::ssize(content) == tensor.size_bytes) return content;
  const std::string wanted =
      safe::StrFormat("tensor '%s' is %s %s", tensor.name, tensor.type, tflite::ShapeText(tensor.shape));
  if (!emit::IsNpy(content)) {
    return InvalidArgument("%s, which is %d bytes, but %d were given", wanted, tensor.size_bytes, content.size());
  }
  const StatusOr<emit::Array> array = emit::ReadNpy(content);
  if (!array.ok()) return InvalidArgument("%s", MessageOf(array.status()));
  const std::string type = emit::TypeOfDescriptor(array->descriptor);
  const bool same_type = type == tensor.type || (!sign_is_known && type == "u" + tensor.type);
  if (!same_type || WithoutOnes(array->shape) != WithoutOnes(tensor.shape)) {
    return InvalidArgument("%s, but the array is %s %s", wanted, type, tflite::ShapeText(array->shape));
  }
  return array->data;
}

}  // namespace

StatusOr<Model> LoadModel(ByteSpan file) {
  if (tosa::HasTosaIdentifier(file)) return LoadTosaModel(file);
  if (!tflite::HasTfliteIdentifier(file) && emit::IsRawArchive(file)) return LoadRawModel(file);
  return LoadTflite(file);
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

StatusOr<std::string> ConvertTensor(const Model& model, size_t index, ByteSpan content, const std::string& format) {
  if (format != "raw" && format != "npy") return InvalidArgument("the format '%s' is not raw or npy", format);
  const size_t inputs = model.inputs.size();
  const report::Tensor& tensor = index < inputs ? model.inputs[index] : model.outputs[index - inputs];
  // Raw archives and TOSA give only the size of an element.
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan bytes, DenseBytes(tensor, model.format == Format::kTflite, content));
  if (format == "raw") return std::string(bytes.begin(), bytes.end());
  const std::string descriptor = emit::DescriptorOfType(tensor.type);
  if (descriptor.empty()) return Unsupported("NumPy has no type %s; write tensor '%s' raw", tensor.type, tensor.name);
  return emit::WriteNpy({descriptor, tensor.shape, bytes});
}

}  // namespace markeb::driver
