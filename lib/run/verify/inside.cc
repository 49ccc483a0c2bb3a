#include "run/verify/inside.h"

#include <algorithm>
#include <functional>

#include "sim/operation.h"
#include "sim/simulator.h"

namespace markeb::run {
namespace {

// What starting an operator or a command costs, and making up one element of an input.
constexpr int64_t kWorkPerStart = 400;
constexpr int64_t kWorkPerInput = 4;

constexpr int64_t kCpuResult = -1;

}  // namespace

Inside::Inside(const model::Session& source)
    : source_(source),
      layers_(source.layers()),
      coverage_(layers_),
      results_(layers_.size()),
      first_pixels_(layers_.size()),
      has_run_(layers_.size()),
      filters_(layers_),
      embeddings_(layers_.begin(), layers_.end()) {
  for (int i = 0; i < std::ssize(layers_); ++i) first_layers_.resize(layers_[i].subgraph + 1, i);
}

model::Probe Inside::SourceProbe() {
  model::Probe probe;
  probe.on_result = [this](int subgraph, int step, int, ByteSpan result) {
    const int index = first_layers_[subgraph] + step;
    const model::Layer& layer = layers_[index];
    has_run_[index] = true;
    work_ += kWorkPerStart + std::ssize(result) / std::max(layer.element_bytes, 1) + layer.work;
    embeddings_[index].Add(result);
    const ByteSpan pixel = result.first(std::min<size_t>(result.size(), layer.depth * layer.element_bytes));
    if (first_pixels_[index].empty()) first_pixels_[index].assign(pixel.begin(), pixel.end());
    if (layer.element_bytes == 0 || (layer.role == model::LayerRole::kMoves && !layer.is_state)) return;
    coverage_.Add(index, result);
    if (layer.is_state) return;
    followed_ += results_[index].Growth(std::ssize(result) / layer.element_bytes);
    if (!is_overwhelmed()) results_[index].Add(result, layer.element_bytes);
  };
  probe.wants_sums = [this] { return wants_sums_; };
  probe.on_sums = [this](int subgraph, int step, std::span<const FilterSum> sums) {
    filters_.LookUp(first_layers_[subgraph] + step, sums);
  };
  return probe;
}

model::Probe Inside::CompiledProbe() {
  model::Probe probe;
  probe.on_result = [this](int subgraph, int step, int element_bytes, ByteSpan result) {
    if (element_bytes == 0) return;
    work_ += kWorkPerStart + std::ssize(result) / element_bytes;
    if (const std::optional<size_t> place = Follow({subgraph, step, kCpuResult}, std::ssize(result) / element_bytes))
      written_[*place].histories.Add(result, element_bytes);
  };
  probe.wants_sums = [this] { return wants_sums_; };
  probe.on_sums = [this](int, int, std::span<const FilterSum> sums) { filters_.AddCompiled(sums); };
  probe.on_computed = std::bind_front(&Inside::AddComputed, this);
  return probe;
}

// A table hides the layer that it is fused to, so its arguments are followed as a result of their own.
void Inside::AddComputed(int subgraph, int step, const sim::Computed& computed) {
  using Stage = sim::Computed::Stage;
  const sim::Kernel& kernel = computed.kernel;
  const bool has_entries = sim::HasTableEntries(kernel);
  const bool is_before_table = has_entries && computed.stage != Stage::kResults;
  const std::optional<size_t> index = Follow({subgraph, step, computed.command_offset, is_before_table},
                                             computed.first == 0 ? kernel.shape.Elements() : 0);
  if (!index) return;
  Written& written = written_[*index];
  work_ += kWorkPerStart + std::ssize(computed.values);
  std::optional<size_t>& table = table_numbers_[*index];
  if (is_before_table == has_entries && written.histories.empty()) table = tables_.Add(computed);
  if (is_before_table && table) tables_.Select(*table, computed.values);
  const auto element_bytes = static_cast<int>(SizeOf(is_before_table ? kernel.activation.index_type : kernel.ofm.type));
  written.element_bytes = element_bytes;
  written.histories.Reserve(kernel.shape.Elements());
  written.histories.Add(computed.first, computed.values, element_bytes);
  if (has_entries || !HasWeights(kernel.function) || element_bytes > 2) return;
  written.taps = kernel.window.y.taps * kernel.window.x.taps;
  written.depth = kernel.shape.c;
}

std::optional<size_t> Inside::Follow(const Place& place, int64_t elements) {
  const auto [entry, is_new] = written_by_place_.try_emplace(place, written_.size());
  if (is_new) {
    written_.push_back({.is_before_table = place.is_before_table});
    table_numbers_.emplace_back();
  }
  followed_ += written_[entry->second].histories.Growth(elements);
  return is_overwhelmed() ? std::nullopt : std::optional(entry->second);
}

bool Inside::HasVaried(size_t layer) const {
  return layers_[layer].role == model::LayerRole::kMoves || results_[layer].AnyHasVaried();
}

Coverage::Gain Inside::EndRun() {
  for (const model::Tensor& input : source_.inputs()) work_ += kWorkPerInput * input.ElementCount();
  filters_.EndRun();
  for (Histories& histories : results_) histories.EndRun();
  for (Written& written : written_) written.histories.EndRun();
  return coverage_.TakeGain();
}

std::vector<int> Inside::SubgraphsNotRun() const {
  std::vector<int> subgraphs;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const bool is_listed = !subgraphs.empty() && subgraphs.back() == layers_[i].subgraph;
    if (!has_run_[i] && layers_[i].role != model::LayerRole::kMoves && !is_listed)
      subgraphs.push_back(layers_[i].subgraph);
  }
  return subgraphs;
}

// A layer that was never written may be fused into another. A later tensor that was compared then vouches for it, if at
// most one layer from the one to the other mixes elements: no NPU fuses two such, and each hides faults. In
//
//   CONV_2D -> RELU -> SOFTMAX
//
// a right RELU vouches for the convolution, but a right SOFTMAX vouches only for the RELU. A filter hides little, so
// a right one vouches for its input as if that had been compared.
StatusOr<std::vector<LayerCheck>> Inside::Judge(bool outputs_agree, ByteSpan compiled_file,
                                                const Context& context) const {
  MARKEB_ASSIGN_OR_RETURN(const auto dead_channels, source_.DeadChannels(first_pixels_, context));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<LayerMatch> matches,
                          MatchLayers(layers_, results_, dead_channels, written_, context));
  MARKEB_ASSIGN_OR_RETURN(auto table_mismatches, tables_.Mismatches(source_, context));
  constexpr int kNoWay = 2;
  std::vector<int> mixers_after(layers_.size(), kNoWay);  // On the best way.
  std::vector<bool> feeds_wrong(layers_.size());          // Directly, or through layers that may be fused.
  std::vector<bool> is_cropped(layers_.size());           // Some of its elements may have no reader.
  std::vector<LayerCheck> checks;
  for (size_t i = layers_.size(); i-- > 0;) {
    model::Layer layer = layers_[i];
    layer.is_independent |= IsWhollyDead(dead_channels[i]);
    const bool is_whole = matches[i].presence == Presence::kFound && matches[i].missing_elements == 0;
    const Filters::Match filter = filters_.MatchOf(i, /*may_be_left_out=*/is_cropped[i] && !is_whole, dead_channels[i]);
    const bool has_sums = filter.is_compared;
    const bool is_compared =
        HasVaried(i) && (matches[i].presence == Presence::kFound || (layer.is_output && outputs_agree));
    const int own_mixers = layer.role == model::LayerRole::kMixes ? 1 : 0;
    const int mixers = is_compared ? own_mixers : HasVaried(i) ? mixers_after[i] + own_mixers : kNoWay;

    LayerCheck check = {.layer = layer, .varied_channels = results_[i].VariedChannels(layer.depth)};
    check.differing_table_entries = table_mismatches[static_cast<int>(i)];
    check.unchecked_rows = embeddings_[i].CountUnchecked(compiled_file);
    check.sums_compared = filter.is_compared;
    check.differing_channels = filter.differing_channels;
    const Impostor impostor = matches[i].impostor;
    if (!has_run_[i]) {
      check.state = LayerState::kNotRun;
    } else if (matches[i].presence == Presence::kCorrupted || (matches[i].has_other_values && feeds_wrong[i])) {
      check.state = LayerState::kWrong;
      check.differing_elements = matches[i].missing_elements;
    } else if (is_compared) {
      check.state = LayerState::kCompared;
    } else if (mixers < kNoWay || (HasVaried(i) && IsWhollyDead(dead_channels[i])) ||
               (has_sums && impostor == Impostor::kNone)) {
      check.state = LayerState::kExercised;
    } else if (!HasVaried(i)) {
      check.state = impostor == Impostor::kNone ? LayerState::kConstant : LayerState::kUnseen;
    } else {
      const bool is_replaced = !has_sums && mixers_after[i] == kNoWay && impostor == Impostor::kVaried;
      check.state = is_replaced ? LayerState::kWrong : LayerState::kUnseen;
    }

    // A filter that is even mostly right has had the right input, and one that ignores its input needs none.
    const bool shows_input =
        layer.is_independent || (layer.weights > 0 && (is_compared || has_sums || check.differing_elements > 0));
    const bool may_be_fused = layer.role == model::LayerRole::kMoves || (own_mixers == 0 && !is_compared);
    for (const int producer : layer.producers) {
      mixers_after[producer] = std::min(mixers_after[producer], shows_input ? 0 : mixers);
      const bool crops = layer.role == model::LayerRole::kMoves && layer.elements < layers_[producer].elements;
      if (crops || (own_mixers == 0 && is_cropped[i])) is_cropped[producer] = true;
      if (check.state == LayerState::kWrong || (may_be_fused && feeds_wrong[i])) feeds_wrong[producer] = true;
    }
    if (layer.role != model::LayerRole::kMoves) checks.push_back(std::move(check));
  }
  std::reverse(checks.begin(), checks.end());
  return checks;
}

}  // namespace markeb::run
