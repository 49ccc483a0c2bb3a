#include "run/check.h"

#include <algorithm>

#include "run/jobs.h"
#include "run/npu.h"

namespace markeb::run {
namespace {

bool IsVariable(const ir::Graph& graph, ir::ValueId value) {
  const auto* input = graph.Producer<ir::Input>(value);
  return input != nullptr && input->variable;
}

const std::vector<ir::ValueId>& ReadsOf(const ir::Graph& graph, const model::Stage& stage) {
  return stage.cpu_node.valid() ? graph.node(stage.cpu_node).operands : stage.inputs;
}

const std::vector<ir::ValueId>& WritesOf(const ir::Graph& graph, const model::Stage& stage) {
  return stage.cpu_node.valid() ? graph.node(stage.cpu_node).results : stage.outputs;
}

// For each value, the stages through which it must last: those after its writer and before its last reader.
std::vector<Range> WaitingStages(const ir::Graph& graph, const std::vector<model::Stage>& stages) {
  std::vector<Range> waiting(graph.values.size());
  for (int64_t i = 0; i < std::ssize(stages); ++i) {
    for (ir::ValueId value : ReadsOf(graph, stages[i])) waiting[value.index].end = i;
    for (ir::ValueId value : WritesOf(graph, stages[i])) waiting[value.index].begin = i + 1;
  }
  for (ir::ValueId value : graph.outputs) waiting[value.index].end = std::ssize(stages);
  return waiting;
}

// The arena below `end` is others', but for the stage's own lasting tensors.
void PreserveBelow(int64_t end, std::vector<sim::Span> written, sim::Environment& environment) {
  std::erase_if(written,
                [&](const sim::Span& span) { return span.region != target::kArenaRegion || span.offset >= end; });
  std::ranges::sort(written, {}, &sim::Span::offset);
  written.push_back({target::kArenaRegion, end, 0});
  int64_t begin = 0;
  for (const sim::Span& span : written) {
    if (begin < span.offset) environment.preserved.push_back({target::kArenaRegion, begin, span.offset - begin});
    begin = std::max(begin, span.offset + span.size_bytes);
  }
}

}  // namespace

Status CheckExecutable(const model::Executable& executable, const target::Npu& npu, int64_t constant_bytes,
                       bool io_regions_coincide, const Context& context) {
  const ir::Graph& graph = *executable.graph;
  const std::vector<Range> waiting = WaitingStages(graph, executable.stages);
  std::vector<sim::Span> spans(graph.values.size());
  const auto place = [&](const std::vector<model::Placement>& placements, sim::Environment& environment) {
    for (const model::Placement& placement : placements) {
      const int64_t size_bytes = executable.BytesOf(placement.value);
      spans[placement.value.index] = {placement.region, placement.offset, size_bytes};
      int64_t& region_bytes = environment.region_bytes[placement.region];
      region_bytes = std::max(region_bytes, placement.offset + size_bytes);
    }
  };
  const auto check = [&](const model::Stage& stage, const sim::Environment& environment) -> Status {
    MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                            CheckStream(npu, stage.commands, environment, io_regions_coincide, context));
    if (findings.empty()) return OkStatus();
    return Internal("markeb made a stream that breaks a hardware rule, and refuses to write it: %s",
                    (findings.hazards.empty() ? findings.cautions : findings.hazards).front().ToString());
  };
  sim::Environment common = {.region_bytes = {constant_bytes, executable.arena_bytes, executable.fast_bytes}};
  place(executable.placements, common);
  if (executable.resident) {
    MARKEB_RETURN_IF_ERROR(check(executable.loader, ForLoader(common, *executable.resident)));
    KeepResident(*executable.resident, common);
  }

  for (int64_t i = 0; i < std::ssize(executable.stages); ++i) {
    const model::Stage& stage = executable.stages[i];
    if (stage.cpu_node.valid()) continue;
    sim::Environment environment = common;
    place(stage.placements, environment);
    std::vector<sim::Span> written;
    for (ir::ValueId value : stage.inputs) {
      environment.inputs.push_back(spans[value.index]);
      if (IsVariable(graph, value)) written.push_back(spans[value.index]);
    }
    for (ir::ValueId value : stage.outputs) environment.outputs.push_back(written.emplace_back(spans[value.index]));
    PreserveBelow(executable.arena_base, std::move(written), environment);
    for (const model::Placement& placement : executable.placements) {
      const ir::ValueId value = placement.value;
      const bool is_waiting =
          !executable.bands && waiting[value.index].Meets({i, i + 1}) && !waiting[value.index].empty();
      if (IsVariable(graph, value) ? std::ranges::count(stage.inputs, value) == 0 : is_waiting)
        environment.preserved.push_back(spans[value.index]);
    }
    if (executable.bands) environment = ForBand(std::move(environment), i, executable.bands->count);
    MARKEB_RETURN_IF_ERROR(check(stage, environment));
  }
  return OkStatus();
}

}  // namespace markeb::run
