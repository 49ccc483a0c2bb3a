#include "driver/raw_model.h"

#include "driver/run_memory.h"
#include "emit/raw_archive.h"
#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/writer.h"

namespace markeb::driver {
namespace {

tflite::TensorType SignedTypeOfSize(int64_t element_bytes) {
  if (element_bytes == 1) return tflite::TensorType::kInt8;
  if (element_bytes == 2) return tflite::TensorType::kInt16;
  return element_bytes == 4 ? tflite::TensorType::kInt32 : tflite::TensorType::kInt64;
}

// Adds `tensors` to the subgraph and the plan, and returns their indices.
std::vector<int> AddRawTensors(const std::vector<report::Tensor>& tensors, bool variable, tflite::Subgraph& subgraph,
                               tflite::SubgraphPlan& plan) {
  std::vector<int> indices;
  for (const report::Tensor& tensor : tensors) {
    indices.push_back(static_cast<int>(subgraph.tensors.size()));
    tflite::Tensor& added = subgraph.tensors.emplace_back();
    added.name = tensor.name;
    added.type = SignedTypeOfSize(tensor.element_bytes);
    added.shape = tensor.shape;
    added.is_variable = variable;
    if (variable) added.quantization = {.scales = {1.0f}, .zero_points = {tensor.zero_point()}};
    if (tensor.region == target::kArenaRegion) plan.placements.push_back({indices.back(), tensor.offset});
  }
  return indices;
}

Status Rename(const tflite::Subgraph& source, const std::vector<int>& from, const std::vector<int>& to,
              tflite::Subgraph& subgraph) {
  if (from.size() != to.size())
    return InvalidArgument("the original has %d and the archive %d", from.size(), to.size());
  for (size_t i = 0; i < to.size(); ++i) {
    const tflite::Tensor& model = source.tensors[from[i]];
    tflite::Tensor& tensor = subgraph.tensors[to[i]];
    if (model.ByteSize() != tensor.ByteSize()) {
      return InvalidArgument("'%s' has %d bytes in the original and %d in the archive", model.name, model.ByteSize(),
                             tensor.ByteSize());
    }
    tensor.name = model.name;
    tensor.type = model.type;
    tensor.shape = model.shape;
    tensor.quantization = model.quantization;
  }
  return OkStatus();
}

}  // namespace

StatusOr<Model> LoadRawModel(ByteSpan file) {
  if (std::ssize(file) > tflite::kMaxFileBytes) return LimitExceeded("the limit for a file is 512 MiB");
  MARKEB_ASSIGN_OR_RETURN(const emit::RawProgram raw, emit::ReadRawArchive(file));

  tflite::Model shell;
  tflite::ModelPlan plan;
  tflite::Subgraph& subgraph = shell.subgraphs.emplace_back();
  tflite::SubgraphPlan& layout = plan.subgraphs.emplace_back();
  subgraph.inputs = AddRawTensors(raw.inputs, false, subgraph, layout);
  subgraph.outputs = AddRawTensors(raw.outputs, false, subgraph, layout);
  tflite::NpuOperator op = {Bytes(raw.payload.begin(), raw.payload.end()), subgraph.inputs, subgraph.outputs};
  for (int variable : AddRawTensors(raw.variables, true, subgraph, layout)) op.inputs.push_back(variable);
  layout.operators.emplace_back(std::move(op));
  layout.scratch_bytes = raw.arena_bytes;
  plan.constants.assign(raw.constants.begin(), raw.constants.end());
  plan.fast_scratch_bytes = raw.fast_bytes;

  Model model = {.format = Format::kRaw, .compiled = true, .inputs = raw.inputs, .outputs = raw.outputs};
  MARKEB_ASSIGN_OR_RETURN(model.tflite, tflite::AssembleCompiledModel(shell, std::move(plan)));
  // The description holds a file to the stricter rules for markeb's own.
  if (!raw.from_markeb) model.tflite.description.clear();
  model.file = model.tflite.Keep(Bytes(file.begin(), file.end()));
  return model;
}

StatusOr<Bytes> RawModelAsTflite(const Model& raw, const Model* original) {
  tflite::Model model = raw.tflite;
  tflite::Subgraph& subgraph = model.subgraphs.front();
  if (raw.outputs.front().region != target::kArenaRegion) model.metadata.push_back({kRawRegionsMark});
  for (size_t i = 0; i < raw.inputs.size(); ++i)
    subgraph.tensors[subgraph.inputs[i]].arena_offset = raw.inputs[i].offset;
  for (size_t i = 0; i < raw.outputs.size(); ++i)
    subgraph.tensors[subgraph.outputs[i]].arena_offset = raw.outputs[i].offset;
  if (original != nullptr) {
    const tflite::Subgraph& source = original->tflite.subgraphs.front();
    MARKEB_RETURN_IF_ERROR(WithContext(Rename(source, source.inputs, subgraph.inputs, subgraph), "the inputs differ"));
    MARKEB_RETURN_IF_ERROR(
        WithContext(Rename(source, source.outputs, subgraph.outputs, subgraph), "the outputs differ"));
  }
  return tflite::WriteModel(model);
}

}  // namespace markeb::driver
