#include "formats/tflite/load.h"

#include <algorithm>
#include <map>

#include "formats/tflite/file/outline.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/writer.h"
#include "formats/tflite/program.h"
#include "formats/tflite/reference/kernels.h"
#include "formats/tflite/runtime/session.h"
#include "formats/tflite/source.h"
#include "support/text.h"

namespace markeb::tflite {
namespace {

void AddAliases(const std::vector<SignatureEntry>& entries, const std::vector<int>& indices,
                std::vector<model::Tensor>& tensors) {
  std::map<int, const std::string*> aliases;
  for (const SignatureEntry& entry : entries) aliases.try_emplace(entry.tensor, &entry.name);
  for (size_t i = 0; i < indices.size(); ++i) {
    if (aliases.contains(indices[i])) tensors[i].alias = Printable(*aliases[indices[i]]);
  }
}

class LoadedModel final : public model::Model {
 public:
  explicit LoadedModel(tflite::Model model) : model_(std::move(model)) {
    file = model_.storage.front();
    is_compiled = IsCompiled(model_);
    has_state = HasState(model_);
    knows_signs = true;
    for (const Signature& signature : model_.signatures) signatures.emplace_back(signature.key, signature.subgraph);
    notes = NotesOf(model_);
    warnings = model_.warnings;
  }

  std::vector<model::Subgraph> Outline() const override {
    std::vector<model::Subgraph> subgraphs;
    subgraphs.reserve(model_.subgraphs.size());
    for (const Subgraph& subgraph : model_.subgraphs) {
      subgraphs.push_back(OutlineOf(subgraph));
      AddCpuCycles(model_, std::ssize(subgraphs) - 1, subgraphs.back());
    }
    return subgraphs;
  }

  model::Interface InterfaceOf(int subgraph) const override {
    model::Interface shown = ShownInterface(model_.subgraphs[subgraph]);
    const auto signature = std::ranges::find(model_.signatures, subgraph, &Signature::subgraph);
    if (signature == model_.signatures.end()) return shown;
    AddAliases(signature->inputs, model_.subgraphs[subgraph].inputs, shown.inputs);
    AddAliases(signature->outputs, model_.subgraphs[subgraph].outputs, shown.outputs);
    return shown;
  }

  std::string KeyPrefix(int subgraph) const override { return tflite::KeyPrefix(model_, subgraph); }

  StatusOr<model::Program> ReadProgram() const override {
    MARKEB_ASSIGN_OR_RETURN(const std::vector<Stream> streams, FindStreams(model_));
    return DescribeProgram(model_, streams);
  }

  StatusOr<std::unique_ptr<model::Session>> Open(const model::RunOptions& options,
                                                 const Context& context) const override {
    if (is_compiled) return OpenSession(model_, options);
    // The compiler's evaluators have folded `model_`. The reference must fold for itself, to be able to disagree.
    MARKEB_ASSIGN_OR_RETURN(tflite::Model own, ReadModelFoldingWith(reference::FoldConstants, *file, context));
    model::RunOptions for_source = options;
    for_source.habits = {};
    return OpenSession(std::move(own), for_source);
  }

  StatusOr<std::unique_ptr<model::Source>> Import(const model::ImportRequest& request,
                                                  const model::GraphTrial& runs_on_npu,
                                                  const Context& context) const override {
    return Source::Import(model_, request, runs_on_npu, context);
  }

 private:
  const tflite::Model model_;
};

}  // namespace

StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(Model model, ReadModel(file));
  return std::make_unique<LoadedModel>(std::move(model));
}

StatusOr<Bytes> JoinFiles(std::span<const ByteSpan> files, std::vector<int64_t>& starts) {
  std::vector<Model> models;
  for (const ByteSpan file : files) {
    starts.push_back(std::ssize(models) * kJoinedFileStride);
    MARKEB_ASSIGN_OR_RETURN(models.emplace_back(), ReadModel(file));
    // The writer drops the file's placeholders, as unused, and makes them again.
    models.back().repeats_offsets = true;
  }
  return WriteJoinedModels(models);
}

}  // namespace markeb::tflite
