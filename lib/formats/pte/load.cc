#include "formats/pte/load.h"

#include <algorithm>
#include <numeric>

#include "formats/pte/file/reader.h"
#include "formats/pte/outline.h"
#include "formats/pte/session.h"
#include "model/source.h"
#include "support/text.h"

namespace markeb::pte {
namespace {

// Delegates take turns in the scratch and the fast memory. Each has weights and state of its own.
void AddRegions(const model::Program& delegate, model::Program& whole) {
  for (const int region : {target::kArenaRegion, target::kFastRegion})
    whole.region_bytes[region] = std::max(whole.region_bytes[region], delegate.region_bytes[region]);
  for (const int region : {target::kConstantRegion, target::kPersistentRegion})
    whole.region_bytes[region] += delegate.region_bytes[region];
  whole.variables.insert(whole.variables.end(), delegate.variables.begin(), delegate.variables.end());
  if (whole.notes.system_config.empty()) whole.notes = delegate.notes;
}

model::Signature SignatureOf(const Method& method, int subgraph) {
  model::Signature signature = {method.name, subgraph};
  for (const int input : method.inputs) signature.inputs.push_back({"", *method.TensorAt(input)});
  for (const int output : method.outputs) signature.outputs.push_back({"", *method.TensorAt(output)});
  return signature;
}

class LoadedModel final : public model::Model {
 public:
  explicit LoadedModel(pte::Model model) : model_(std::make_shared<const pte::Model>(std::move(model))) {
    file = model_->file;
    is_compiled = knows_signs = true;
    has_state = std::ranges::any_of(model_->methods, HasState);
    for (const Method& method : model_->methods) signatures.emplace_back(method.name, signatures.size());
  }

  std::vector<model::Subgraph> Outline() const override {
    std::vector<model::Subgraph> subgraphs;
    for (const Method& method : model_->methods) subgraphs.push_back(OutlineOf(method));
    return subgraphs;
  }

  model::Interface InterfaceOf(int subgraph) const override {
    return model::InterfaceOf(OutlineOf(model_->methods[subgraph]));
  }

  StatusOr<model::Program> ReadProgram() const override {
    model::Program program = {InterfaceOf(0)};
    program.is_executorch = true;
    for (int m = 0; m < std::ssize(model_->methods); ++m) {
      const Method& method = model_->methods[m];
      if (model_->methods.size() > 1) program.signatures.push_back(SignatureOf(method, m));
      program.unplanned_bytes += std::accumulate(method.memory_bytes.begin(), method.memory_bytes.end(), int64_t{0});
      for (const Delegate& delegate : method.delegates) {
        if (delegate.program) AddRegions(*delegate.program, program);
      }
      for (const Instruction& call : method.instructions) {
        if (call.kind != Instruction::Kind::kDelegate || !method.delegates[call.target].program) continue;
        const model::Program& own = *method.delegates[call.target].program;
        program.streams.push_back({m, static_cast<int>(&call - method.instructions.data()), own.streams[0].bytes,
                                   own.streams[0].payload, own.region_bytes});
      }
    }
    program.needs = DriverNeeds(program);
    if (program.region_bytes[target::kPersistentRegion] > 0)
      program.needs.emplace_back("ExecuTorch 1.6 or later, built with ETHOSU_PERSISTENT_REGION");
    return program;
  }

  StatusOr<std::unique_ptr<model::Session>> Open(const model::RunOptions& options, const Context&) const override {
    return OpenSession(model_, options);
  }

  StatusOr<std::unique_ptr<model::Source>> Import(const model::ImportRequest&, const model::GraphTrial&,
                                                  const Context&) const override {
    return InvalidModel("an ExecuTorch program is compiled already");
  }

 private:
  const std::shared_ptr<const pte::Model> model_;
};

}  // namespace

bool IsProgram(ByteSpan file) { return file.size() >= 8 && TextOf(file.subspan(4, 4)) == "ET12"; }

StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(Model model, ReadModel(file));
  return std::make_unique<LoadedModel>(std::move(model));
}

}  // namespace markeb::pte
