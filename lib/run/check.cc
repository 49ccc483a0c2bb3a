#include "run/check.h"

#include <algorithm>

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

}  // namespace

Status CheckExecutable(const model::Executable& executable, const target::Npu& npu, int64_t constant_bytes,
                       bool io_regions_coincide, const Context& context) {
  const ir::Graph& graph = *executable.graph;
  const std::vector<Range> waiting = WaitingStages(graph, executable.stages);
  std::vector<sim::Span> spans(graph.values.size());
  const auto place = [&](const std::vector<model::Placement>& placements, sim::Environment& environment) {
    for (const model::Placement& placement : placements) {
      const int64_t size_bytes = graph.type(placement.value).SizeBytes();
      spans[placement.value.index] = {placement.region, placement.offset, size_bytes};
      int64_t& region_bytes = environment.region_bytes[placement.region];
      region_bytes = std::max(region_bytes, placement.offset + size_bytes);
    }
  };
  sim::Environment common = {.region_bytes = {constant_bytes, executable.arena_bytes, executable.fast_bytes}};
  place(executable.placements, common);

  for (int64_t i = 0; i < std::ssize(executable.stages); ++i) {
    const model::Stage& stage = executable.stages[i];
    if (stage.cpu_node.valid()) continue;
    sim::Environment environment = common;
    place(stage.placements, environment);
    for (ir::ValueId value : stage.inputs) environment.inputs.push_back(spans[value.index]);
    for (ir::ValueId value : stage.outputs) environment.outputs.push_back(spans[value.index]);
    if (executable.arena_base > 0) environment.preserved.push_back({target::kArenaRegion, 0, executable.arena_base});
    for (const model::Placement& placement : executable.placements) {
      const ir::ValueId value = placement.value;
      const bool preserved = IsVariable(graph, value)
                                 ? std::find(stage.inputs.begin(), stage.inputs.end(), value) == stage.inputs.end()
                                 : waiting[value.index].Meets({i, i + 1}) && !waiting[value.index].empty();
      if (preserved) environment.preserved.push_back(spans[value.index]);
    }
    MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                            CheckStream(npu, stage.commands, environment, io_regions_coincide, context));
    if (findings.empty()) continue;
    return Internal("markeb made a stream that breaks a hardware rule, and refuses to write it: %s",
                    (findings.hazards.empty() ? findings.cautions : findings.hazards).front().ToString());
  }
  return OkStatus();
}

}  // namespace markeb::run
