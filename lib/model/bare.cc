#include "model/bare.h"

#include <algorithm>
#include <tuple>

#include "support/text.h"

namespace markeb::model {
namespace {

Program PlaceTensors(const Source& source, const Executable& executable) {
  Subgraph placed = source.subgraphs[0].source;
  const ir::Graph& graph = *executable.graph;
  std::vector<Tensor> variables;
  const auto place = [&](const Placement& placement) {
    const int index = graph.value(placement.value).source_tensor;
    if (index < 0) return;
    Tensor& tensor = placed.tensors[index];
    std::tie(tensor.region, tensor.offset) = std::pair(placement.region, placement.offset);
    if (tensor.is_variable) variables.emplace_back(tensor).name = Printable(tensor.name);
  };
  for (Tensor& tensor : placed.tensors) tensor.region = kNoRegion;
  std::ranges::for_each(executable.placements, place);
  std::ranges::for_each(executable.stages.front().placements, place);

  Program program = {InterfaceOf(placed), std::move(variables)};
  for (Tensor& output : program.outputs) {
    // It is an input too, and nothing copies it to the output region.
    if (output.region == target::kInputRegion) output.region = kNoRegion;
  }
  if ((program.bands = executable.bands)) {
    const int image = graph.value(executable.banded_value).source_tensor;
    program.bands->input = static_cast<int>(std::ranges::find(placed.inputs, image) - placed.inputs.begin());
  }
  return program;
}

}  // namespace

StatusOr<Program> MakeBareProgram(const Source& source, Compilation compilation) {
  const std::optional<Executable>& executable = compilation.subgraphs[0];
  if (!executable || executable->stages.empty()) return Program{InterfaceOf(source.subgraphs[0].source)};
  Program program = PlaceTensors(source, *executable);
  program.is_bare = true;
  program.notes = source.MakeNotes();
  const auto keep = [&](Bytes bytes) -> ByteSpan {
    program.file_bytes += std::ssize(bytes);
    return *program.storage.emplace_back(std::make_shared<const Bytes>(std::move(bytes)));
  };
  const auto wrap = [&](const Stage& stage, Stream& stream) -> Status {
    MARKEB_ASSIGN_OR_RETURN(Bytes payload, source.Wrap(stage.commands, executable->fast_bytes));
    stream.bytes = keep(std::move(payload));
    MARKEB_ASSIGN_OR_RETURN(stream.payload, isa::ParsePayload(stream.bytes));
    return OkStatus();
  };
  for (const Stage& stage : executable->stages) MARKEB_RETURN_IF_ERROR(wrap(stage, program.streams.emplace_back()));
  if ((program.resident = executable->resident)) MARKEB_RETURN_IF_ERROR(wrap(executable->loader, program.loader));

  // No base may be null.
  compilation.constants.resize(std::max<size_t>(compilation.constants.size(), target::kAlignment));
  program.constants = keep(std::move(compilation.constants));
  program.region_bytes = {std::ssize(program.constants),
                          RoundUp(std::max<int64_t>(executable->arena_bytes, 1), target::kAlignment),
                          executable->fast_bytes};
  program.MeasureTensorRegions();
  program.needs = DriverNeeds(program);
  return program;
}

}  // namespace markeb::model
