#include "formats/tosa/load.h"

#include <algorithm>
#include <tuple>

#include "formats/tosa/file/outline.h"
#include "formats/tosa/file/reader.h"
#include "formats/tosa/import/import.h"
#include "formats/tosa/session.h"
#include "model/source.h"
#include "support/math.h"

namespace markeb::tosa {
namespace {

// No interpreter runs TOSA, so its compiled form is a bare program: one stream, and places for the interface.
class Source final : public model::Source {
 public:
  using model::Source::Source;

  StatusOr<model::Program> Measure(const model::Compilation& compilation) const override {
    model::Subgraph placed = subgraphs[0].source;
    const std::optional<model::Executable>& executable = compilation.subgraphs[0];
    if (!executable) return model::Program{InterfaceOf(placed)};
    const auto place = [&](const std::vector<model::Placement>& placements) {
      for (const auto& [value, region, offset] : placements) {
        const int tensor = executable->graph->value(value).source_tensor;
        if (tensor >= 0)
          std::tie(placed.tensors[tensor].region, placed.tensors[tensor].offset) = std::pair(region, offset);
      }
    };
    // An interface in regions of its own has no use for a place in the arena.
    if (!request.options.separate_io_regions) place(executable->placements);
    for (const model::Stage& stage : executable->stages) place(stage.placements);
    model::Program program = {InterfaceOf(placed)};
    for (model::Tensor& output : program.outputs) {
      // It is an input too, and nothing copies it to the output region.
      if (output.region == target::kInputRegion) output.region = model::kNoRegion;
    }
    // No base may be null.
    program.region_bytes[target::kArenaRegion] =
        RoundUp(std::max<int64_t>(executable->arena_bytes, 1), target::kAlignment);
    program.region_bytes[target::kFastRegion] = executable->fast_bytes;
    program.MeasureInterfaceRegions();
    return program;
  }

  StatusOr<model::Package> MakePackage(model::Compilation compilation, const Context&) const override {
    MARKEB_ASSIGN_OR_RETURN(model::Program program, Measure(compilation));
    const auto keep = [&](Bytes bytes) -> ByteSpan {
      program.file_bytes += std::ssize(bytes);
      return *program.storage.emplace_back(std::make_shared<const Bytes>(std::move(bytes)));
    };
    if (const std::optional<model::Executable>& executable = compilation.subgraphs[0]) {
      compilation.constants.resize(std::max<size_t>(compilation.constants.size(), target::kAlignment));
      program.constants = keep(std::move(compilation.constants));
      program.region_bytes[target::kConstantRegion] = std::ssize(program.constants);
      for (const model::Stage& stage : executable->stages) {
        MARKEB_ASSIGN_OR_RETURN(Bytes payload, Wrap(stage.commands, executable->fast_bytes));
        model::Stream& stream = program.streams.emplace_back();
        stream.bytes = keep(std::move(payload));
        MARKEB_ASSIGN_OR_RETURN(stream.payload, isa::ParsePayload(stream.bytes));
      }
    }
    program.needs = DriverNeeds(program);
    const Status no_file = Unsupported("it needs a TFLite source; use the raw format");
    return model::Package{.program = std::move(program), .file = no_file, .starts_on_micro = no_file};
  }
};

class LoadedModel final : public model::Model {
 public:
  LoadedModel(tosa::Model model, ByteSpan bytes) : model_(std::move(model)) {
    file = std::make_shared<const Bytes>(bytes.begin(), bytes.end());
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
    source->can_use_cpu = false;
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
