#include "driver/verify/inside.h"

#include <algorithm>

#include "sim/operation.h"
#include "sim/simulator.h"

namespace markeb::driver {
namespace {

// What starting an operator or a command costs, in elements; and how many products cost as much as one.
constexpr int64_t kWorkPerStart = 400;
constexpr int64_t kProductsPerWork = 40;

constexpr int64_t kCpuResult = -1;

}  // namespace

Inside::Inside(std::vector<Layer> layers)
    : layers_(std::move(layers)), coverage_(layers_), results_(layers_.size()), has_run_(layers_.size()) {
  for (int i = 0; i < std::ssize(layers_); ++i) first_layers_.resize(layers_[i].subgraph + 1, i);
}

Probe Inside::SourceProbe() {
  Probe probe;
  probe.on_result = [this](int subgraph, int step, const tflite::Tensor&, ByteSpan result) {
    const int index = first_layers_[subgraph] + step;
    const Layer& layer = layers_[index];
    has_run_[index] = true;
    work_ += kWorkPerStart + layer.elements + layer.weights +
             layer.weights * (layer.elements / layer.depth) / kProductsPerWork;
    if (layer.element_bytes == 0 || (layer.role == LayerRole::kMoves && !layer.is_state)) return;
    coverage_.Add(index, result);
    if (layer.is_state) return;
    followed_ += std::max<int64_t>(0, std::ssize(result) / layer.element_bytes - std::ssize(results_[index].all()));
    if (!is_overwhelmed()) results_[index].Add(result, layer.element_bytes);
  };
  return probe;
}

Probe Inside::CompiledProbe() {
  Probe probe;
  probe.on_result = [this](int subgraph, int step, const tflite::Tensor& tensor, ByteSpan result) {
    const int element_bytes = tflite::BitsOf(tensor.type) / 8;
    if (element_bytes == 0) return;
    work_ += kWorkPerStart + std::ssize(result) / element_bytes;
    if (Written* written = Follow(subgraph, step, kCpuResult, std::ssize(result) / element_bytes))
      written->histories.Add(result, element_bytes);
  };
  probe.on_computed = [this](int subgraph, int step, const sim::Computed& computed) {
    const sim::Kernel& kernel = computed.kernel;
    work_ += kWorkPerStart + std::ssize(computed.values);
    Written* written = Follow(subgraph, step, computed.command_offset, kernel.shape.Elements());
    if (written == nullptr) return;
    const auto element_bytes = static_cast<int>(SizeOf(kernel.ofm.type));
    written->histories.Reserve(kernel.shape.Elements());
    written->histories.Add(computed.first, computed.values, element_bytes);
    if (!HasWeights(kernel.function) || element_bytes > 2) return;
    written->taps = kernel.window.y.taps * kernel.window.x.taps;
    written->depth = kernel.shape.c;
  };
  return probe;
}

Written* Inside::Follow(int subgraph, int step, int64_t command, int64_t elements) {
  const auto [entry, is_new] = written_by_place_.try_emplace({subgraph, step, command}, written_.size());
  if (is_new) {
    written_.emplace_back();
    followed_ += elements;
  }
  return is_overwhelmed() ? nullptr : &written_[entry->second];
}

std::vector<int> Inside::SubgraphsNotRun() const {
  std::vector<int> subgraphs;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const bool is_listed = !subgraphs.empty() && subgraphs.back() == layers_[i].subgraph;
    if (!has_run_[i] && layers_[i].role != LayerRole::kMoves && !is_listed) subgraphs.push_back(layers_[i].subgraph);
  }
  return subgraphs;
}

// A layer that was never written may be fused into another. Then a later tensor vouches for it, if that was compared
// and did vary. But no NPU fuses two layers that mix, so one of those between is all that the way there may have.
std::vector<LayerState> Inside::StatesOf(const std::vector<LayerMatch>& matches, bool outputs_agree) const {
  constexpr int kNoWay = 2;
  // For each layer, the fewest mixing layers after it on a way to a compared tensor.
  std::vector<int> mixers_on_way(layers_.size(), kNoWay);
  std::vector<LayerState> states(layers_.size());
  for (size_t i = layers_.size(); i-- > 0;) {
    const Layer& layer = layers_[i];
    const Presence presence = matches[i].presence;
    const bool has_varied = layer.role == LayerRole::kMoves || coverage_.VariedChannels(static_cast<int>(i)) > 0;
    const bool is_compared = presence == Presence::kFound || (layer.is_output && outputs_agree);
    if (is_compared) mixers_on_way[i] = 0;
    const int mixers = mixers_on_way[i] + (layer.role == LayerRole::kMixes ? 1 : 0);
    if (!has_run_[i]) {
      states[i] = LayerState::kNotRun;
    } else if (presence == Presence::kCorrupted) {
      states[i] = LayerState::kWrong;
    } else if (!has_varied) {
      states[i] = LayerState::kConstant;
    } else {
      states[i] = is_compared ? LayerState::kCompared : mixers < kNoWay ? LayerState::kExercised : LayerState::kUnseen;
    }
    // A mixing layer that is mostly right has had the right input.
    const bool shows_input = presence == Presence::kCorrupted && layer.role == LayerRole::kMixes;
    for (const int producer : layer.producers) {
      if (has_varied) mixers_on_way[producer] = std::min(mixers_on_way[producer], shows_input ? 1 : mixers);
    }
  }
  return states;
}

StatusOr<std::vector<LayerCheck>> Inside::Judge(bool outputs_agree, const Context& context) const {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<LayerMatch> matches, MatchLayers(layers_, results_, written_, context));
  const std::vector<LayerState> states = StatesOf(matches, outputs_agree);
  std::vector<LayerCheck> checks;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    if (layer.role == LayerRole::kMoves) continue;
    const bool is_replaced = states[i] == LayerState::kUnseen && matches[i].has_impostor;
    checks.push_back({.layer = layer,
                      .state = is_replaced ? LayerState::kWrong : states[i],
                      .varied_channels = coverage_.VariedChannels(static_cast<int>(i)),
                      .differing_elements = states[i] == LayerState::kWrong ? matches[i].missing_elements : 0});
  }
  return checks;
}

}  // namespace markeb::driver
