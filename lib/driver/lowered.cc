#include "driver/lowered.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "isa/payload.h"
#include "sim/hazards.h"

namespace markeb::driver {
namespace {

bool IsVariable(const ir::Graph& graph, ir::ValueId value) {
  const auto* input = graph.Producer<ir::Input>(value);
  return input != nullptr && input->variable;
}

const std::vector<ir::ValueId>& ReadsOf(const ir::Graph& graph, const lowering::Stage& stage) {
  return stage.cpu_node.valid() ? graph.node(stage.cpu_node).operands : stage.inputs;
}

const std::vector<ir::ValueId>& WritesOf(const ir::Graph& graph, const lowering::Stage& stage) {
  return stage.cpu_node.valid() ? graph.node(stage.cpu_node).results : stage.outputs;
}

// For each value, the stages through which it must last: those after its writer and before its last reader.
std::vector<Range> WaitingStages(const ir::Graph& graph, const std::vector<lowering::Stage>& stages) {
  std::vector<Range> waiting(graph.values.size());
  for (int64_t i = 0; i < std::ssize(stages); ++i) {
    for (ir::ValueId value : ReadsOf(graph, stages[i])) waiting[value.index].end = i;
    for (ir::ValueId value : WritesOf(graph, stages[i])) waiting[value.index].begin = i + 1;
  }
  for (ir::ValueId value : graph.outputs) waiting[value.index].end = std::ssize(stages);
  return waiting;
}

// Gives each value that the file needs a tensor: its source's, or a new one.
class TensorTable {
 public:
  TensorTable(const tflite::Subgraph& source, const ir::Graph& graph, std::vector<tflite::Tensor>& new_tensors)
      : first_new_(static_cast<int>(source.tensors.size())), graph_(graph), new_tensors_(new_tensors) {}

  int Of(ir::ValueId id) {
    const ir::Value& value = graph_.value(id);
    if (value.source_tensor >= 0) return value.source_tensor;
    const auto [entry, added] = added_.emplace(id, first_new_ + static_cast<int>(new_tensors_.size()));
    if (added) {
      new_tensors_.push_back({.name = safe::StrFormat("%s/markeb_%d", value.name, entry->second),
                              .type = tflite::TensorTypeOf(value.type.element),
                              .shape = value.type.shape});
    }
    return entry->second;
  }

  std::vector<int> Of(const std::vector<ir::ValueId>& ids) {
    std::vector<int> tensors;
    tensors.reserve(ids.size());
    for (ir::ValueId id : ids) tensors.push_back(Of(id));
    return tensors;
  }

 private:
  int first_new_;
  const ir::Graph& graph_;
  std::vector<tflite::Tensor>& new_tensors_;
  std::map<ir::ValueId, int> added_;
};

}  // namespace

Status CheckStreams(const LoweredSubgraph& lowered, const target::Target& target, int64_t constant_bytes,
                    const Context& context) {
  const ir::Graph& graph = lowered.graph;
  const lowering::Executable& executable = *lowered.executable;
  const std::vector<Range> waiting = WaitingStages(graph, executable.stages);
  std::vector<sim::Span> spans(graph.values.size());
  const auto place = [&](const std::vector<lowering::Placement>& placements, sim::Environment& environment) {
    for (const lowering::Placement& placement : placements) {
      const int64_t size_bytes = graph.type(placement.value).SizeBytes();
      spans[placement.value.index] = {placement.region, placement.offset, size_bytes};
      int64_t& region_bytes = environment.region_bytes[placement.region];
      region_bytes = std::max(region_bytes, placement.offset + size_bytes);
    }
  };
  sim::Environment common = {
      .region_bytes = {constant_bytes, executable.summary.arena_bytes, executable.summary.fast_bytes}};
  place(executable.placements, common);

  for (int64_t i = 0; i < std::ssize(executable.stages); ++i) {
    const lowering::Stage& stage = executable.stages[i];
    if (stage.cpu_node.valid()) continue;
    sim::Environment environment = common;
    place(stage.placements, environment);
    for (ir::ValueId value : stage.inputs) environment.inputs.push_back(spans[value.index]);
    for (ir::ValueId value : stage.outputs) environment.outputs.push_back(spans[value.index]);
    if (lowered.arena_base > 0) environment.preserved.push_back({target::kArenaRegion, 0, lowered.arena_base});
    for (const lowering::Placement& placement : executable.placements) {
      const ir::ValueId value = placement.value;
      const bool preserved = IsVariable(graph, value)
                                 ? std::find(stage.inputs.begin(), stage.inputs.end(), value) == stage.inputs.end()
                                 : waiting[value.index].Meets({i, i + 1}) && !waiting[value.index].empty();
      if (preserved) environment.preserved.push_back(spans[value.index]);
    }
    MARKEB_ASSIGN_OR_RETURN(sim::Findings findings,
                            sim::CheckHazards(target.npu, stage.commands, environment, context));
    if (findings.empty() && lowered.io_regions_coincide) {
      MARKEB_ASSIGN_OR_RETURN(findings,
                              sim::CheckHazards(target.npu, stage.commands, WithOneIoRegion(environment), context));
    }
    if (findings.empty()) continue;
    return Internal("markeb made a stream that breaks a hardware rule, and refuses to write it: %s",
                    (findings.hazards.empty() ? findings.cautions : findings.hazards).front().ToString());
  }
  return OkStatus();
}

StatusOr<Bytes> WrapStream(const target::Npu& npu, ByteSpan commands, const Options& options, int64_t fast_bytes) {
  return isa::WritePayload(npu, commands,
                           {.format = options.cop2 ? isa::PayloadFormat::kCop2 : isa::PayloadFormat::kCop1,
                            .separate_io_regions = options.cop2 && options.schedule.separate_io_regions,
                            .fast_memory_bytes = options.cop2 ? fast_bytes : 0});
}

StatusOr<tflite::SubgraphPlan> PlanSubgraph(const tflite::Subgraph& source, const LoweredSubgraph& lowered,
                                            const Options& options, const target::Npu& npu) {
  tflite::SubgraphPlan plan;
  if (!lowered.executable) {
    for (int i = 0; i < std::ssize(source.operators); ++i) plan.operators.emplace_back(tflite::KeptOperator{i});
    return plan;
  }
  const lowering::Executable& executable = *lowered.executable;
  plan.new_tensors = lowered.state_blocks.tensors;
  TensorTable tensors(source, lowered.graph, plan.new_tensors);
  plan.operators.assign(lowered.state_copies.before.begin(), lowered.state_copies.before.end());
  for (const lowering::Stage& stage : executable.stages) {
    if (stage.cpu_node.valid()) {
      plan.operators.emplace_back(tflite::KeptOperator{lowered.graph.node(stage.cpu_node).source_op});
      continue;
    }
    MARKEB_ASSIGN_OR_RETURN(Bytes payload, WrapStream(npu, stage.commands, options, executable.summary.fast_bytes));
    for (const lowering::Placement& place : stage.placements) {
      // Without offsets, TFLite Micro gives a lone input and a lone output memory of their own.
      if (options.cop2 || stage.inputs.size() != 1 || stage.outputs.size() != 1)
        plan.region_offsets.push_back({tensors.Of(place.value), place.offset});
      if (!lowered.io_regions_coincide) continue;
      const int64_t end = RoundUp(lowered.graph.type(place.value).SizeBytes(), target::kCacheLineBytes);
      plan.scratch_offset = std::max(plan.scratch_offset, end);
    }
    std::vector<int> inputs = tensors.Of(stage.inputs);
    const auto is_in_block = [&](int tensor) { return lowered.state_blocks.addresses.contains(tensor); };
    if (std::erase_if(inputs, is_in_block) > 0) {
      // The blocks are the first new tensors, and must be the first inputs to become regions 3 and up.
      std::vector<int> blocks(lowered.state_blocks.tensors.size());
      std::iota(blocks.begin(), blocks.end(), static_cast<int>(source.tensors.size()));
      inputs.insert(inputs.begin(), blocks.begin(), blocks.end());
    }
    plan.operators.emplace_back(tflite::NpuOperator{std::move(payload), std::move(inputs), tensors.Of(stage.outputs)});
  }
  plan.operators.insert(plan.operators.end(), lowered.state_copies.after.begin(), lowered.state_copies.after.end());
  for (const lowering::Placement& placement : executable.placements) {
    if (placement.region == target::kArenaRegion)
      plan.placements.push_back({tensors.Of(placement.value), placement.offset});
  }
  plan.scratch_bytes = std::max(executable.summary.arena_bytes, target::kAlignment);  // No base may be null.
  return plan;
}

}  // namespace markeb::driver
