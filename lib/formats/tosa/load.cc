#include "formats/tosa/load.h"

#include "formats/tosa/file/outline.h"
#include "formats/tosa/file/reader.h"
#include "formats/tosa/import/import.h"
#include "formats/tosa/session.h"
#include "model/bare.h"
#include "model/pixels.h"

namespace markeb::tosa {
namespace {

// No interpreter runs TOSA, so its compiled form is a bare program: one stream, and places for the interface.
class Source final : public model::Source {
 public:
  using model::Source::Source;

  StatusOr<model::Program> Measure(const model::Compilation& compilation) const override {
    return MakeBareProgram(*this, compilation);
  }

  StatusOr<model::Package> MakePackage(model::Compilation compilation, const Context&) const override {
    MARKEB_ASSIGN_OR_RETURN(model::Program program, MakeBareProgram(*this, std::move(compilation)));
    const Status no_file = Unsupported("it needs a TFLite source; use the raw format");
    return model::Package{.program = std::move(program), .file = no_file, .starts_on_micro = no_file};
  }
};

class LoadedModel final : public model::Model {
 public:
  LoadedModel(tosa::Model model, ByteSpan bytes) : model_(std::move(model)) {
    file = std::make_shared<const Bytes>(bytes.begin(), bytes.end());
    has_state = !model_.variables.empty();
  }

  std::vector<model::Subgraph> Outline() const override { return {OutlineOf(model_)}; }
  model::Interface InterfaceOf(int) const override { return model::InterfaceOf(OutlineOf(model_)); }
  StatusOr<model::Program> ReadProgram() const override { return model::Program{InterfaceOf(0)}; }

  StatusOr<std::unique_ptr<model::Session>> Open(const model::RunOptions&, const Context&) const override {
    return OpenSession(model_);
  }

  StatusOr<std::unique_ptr<model::Source>> Import(const model::ImportRequest& request, const model::GraphTrial&,
                                                  const Context& context) const override {
    if (!request.options.ignored_operators.empty())
      context.Log(Severity::kWarning, "ignore-ops has no effect: a TOSA model has no CPU to leave operators on");
    MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, tosa::Import(model_, context));
    auto source = std::make_unique<Source>(request);
    source->subgraphs.push_back(
        {OutlineOf(model_), std::move(graph), std::vector<std::string>(model_.operators.size())});
    source->subgraphs[0].is_entry = true;
    source->can_use_cpu = false;
    if (request.options.uint8_inputs) {
      MARKEB_ASSIGN_OR_RETURN(source->has_new_edges, TakeUnsignedInputs(source->subgraphs[0]));
    }
    return source;
  }

 private:
  const tosa::Model model_;
};

}  // namespace

StatusOr<std::unique_ptr<model::Model>> LoadModel(ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(Model model, ReadModel(file));
  return std::make_unique<LoadedModel>(std::move(model), file);
}

}  // namespace markeb::tosa
