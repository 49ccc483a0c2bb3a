#include "formats/tflite/micro/needs.h"

#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/micro/habits.h"

namespace markeb::tflite {
namespace {

bool HasPlannedVariable(const Subgraph& subgraph, const Stream& stream) {
  return std::any_of(stream.view.inputs.begin(), stream.view.inputs.end(), [&](int input) {
    return subgraph.tensors[input].is_variable && subgraph.tensors[input].arena_offset != kUnplanned;
  });
}

// Whether a later subgraph's tensors move when the plan is read from its start for each.
bool SubgraphsMove(const Model& model) {
  if (model.subgraphs.size() == 1) return false;
  if (model.is_assembled) return !model.repeats_offsets;
  Model old = model;
  IgnoreOffsets(old);
  for (size_t s = 1; s < model.subgraphs.size(); ++s) {
    const Subgraph& subgraph = model.subgraphs[s];
    const std::vector<bool> used = UsedTensors(subgraph);
    for (size_t i = 0; i < used.size(); ++i) {
      const Tensor& tensor = subgraph.tensors[i];
      if (used[i] && TakesArena(tensor) && tensor.arena_offset != old.subgraphs[s].tensors[i].arena_offset) return true;
    }
  }
  return false;
}

}  // namespace

bool IoRegionsCoincide(const Subgraph& subgraph, const NpuOperatorView& view) {
  const auto is_before_scratch = [&](const std::vector<int>& tensors) {
    return tensors.size() == 1 && subgraph.tensors[tensors[0]].arena_offset == 0 &&
           subgraph.tensors[tensors[0]].ByteSize() <= subgraph.tensors[view.scratch].arena_offset;
  };
  return subgraph.operators.size() == 1 && is_before_scratch(view.inputs) && is_before_scratch(view.outputs);
}

bool MicroPassesRegions(const Model& model, const std::vector<Stream>& streams) {
  return std::all_of(streams.begin(), streams.end(), [&](const Stream& stream) {
    const NpuOperatorView& view = stream.view;
    if (!stream.has_separate_regions) return true;
    if (view.inputs.size() != 1 || view.outputs.size() != 1) return false;
    const Subgraph& subgraph = model.subgraphs[stream.subgraph];
    const auto is_unplanned = [&](int tensor) { return subgraph.tensors[tensor].arena_offset == kUnplanned; };
    return (is_unplanned(view.inputs[0]) && is_unplanned(view.outputs[0])) || IoRegionsCoincide(subgraph, view);
  });
}

std::vector<std::string> RuntimeNeeds(const Model& model, const std::vector<Stream>& streams,
                                      std::vector<std::string> driver_needs) {
  const auto any = [&](auto holds) {
    return std::any_of(streams.begin(), streams.end(),
                       [&](const Stream& stream) { return holds(model.subgraphs[stream.subgraph], stream); });
  };
  if (!MicroPassesRegions(model, streams)) {
    return {
        "Arm's Linux delegate, for its separate I/O regions: TFLite Micro cannot run it, and would give wrong results"};
  }
  std::vector<std::string> needs = std::move(driver_needs);
  if (any([](const auto& subgraph, const Stream& stream) {
        return HasNullBase(subgraph, subgraph.operators[stream.op]);
      }))
    needs.emplace_back("a driver of October 2024 or later, for a base that is null: an older one can lose cached data");
  if (any([](const auto& subgraph, const Stream& stream) {
        return FastBytes(subgraph, stream) > 0 && !FastScratchHasRoom(subgraph, stream);
      })) {
    needs.emplace_back("a driver that was given fast memory: without, the results are wrong");
  }
  if (any(HasPlannedVariable)) {
    needs.emplace_back(kNeedsPlannedVariables);
  } else if (!streams.empty() && SubgraphsMove(model)) {
    needs.emplace_back(
        "TFLite Micro of 2023 or later, for the plan of its subgraphs: an older one gives wrong results");
  }
  return needs;
}

}  // namespace markeb::tflite
