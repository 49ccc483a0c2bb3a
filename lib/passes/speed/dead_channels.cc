#include "passes/speed/dead_channels.h"

#include <algorithm>
#include <numeric>

#include "passes/idioms.h"
#include "passes/speed/channel_facts.h"

namespace markeb::passes {
namespace {

// Values that are joined channel for channel, so that all lose the same ones. Dense convolutions write and read them.
struct ValueSet {
  std::vector<bool> kept;
  std::vector<const ir::Node*> writers;
};

class Pruner {
 public:
  Pruner(const ir::Graph& graph, int64_t granule)
      : graph_(graph), granule_(granule), constants_(FindConstantChannels(graph)), sets_(graph.values.size()) {}

  Pruned Run() {
    JoinValues();
    KeepWhatIsSeen();
    do {
      KeepWhatIsRead();
      for (size_t index = 0; index < sets_.size(); ++index) RoundUpSet(index);
    } while (!unvisited_.empty());
    return Rebuild();
  }

 private:
  int64_t DepthOf(ValueId x) const { return graph_.type(x).shape.empty() ? 1 : graph_.type(x).shape.back(); }
  bool IsConstant(ValueId x, int64_t channel) const {
    return !constants_[x.index].empty() && constants_[x.index][channel].has_value();
  }

  size_t RootOf(ValueId x) {
    size_t index = x.index;
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  void JoinValues() {
    parents_.resize(graph_.values.size());
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const ir::Node& node : graph_.nodes) {
      if (!KeepsChannelsApart(graph_, node)) continue;
      for (const ValueId x : node.operands) {
        if (DepthOf(x) == DepthOf(node.results[0])) parents_[RootOf(x)] = RootOf(node.results[0]);
      }
    }
    for (const ir::Node& node : graph_.nodes) {
      if (DenseConvOf(graph_, node) == nullptr) continue;
      ValueSet& set = sets_[RootOf(node.results[0])];
      set.kept.resize(DepthOf(node.results[0]));
      set.writers.push_back(&node);
    }
  }

  // A set that no convolution writes keeps all its channels, and has no list of them.
  bool IsKept(ValueId x, int64_t channel) {
    const std::vector<bool>& kept = sets_[RootOf(x)].kept;
    return kept.empty() || kept[channel];
  }

  void Keep(size_t set, int64_t channel) {
    if (sets_[set].kept[channel]) return;
    sets_[set].kept[channel] = true;
    unvisited_.emplace_back(set, channel);
  }

  void KeepAll(ValueId x) {
    for (size_t channel = 0; channel < sets_[RootOf(x)].kept.size(); ++channel) Keep(RootOf(x), channel);
  }

  void KeepWhatIsSeen() {
    for (const ValueId x : graph_.outputs) KeepAll(x);
    for (const ir::Node& node : graph_.nodes) {
      if (DenseConvOf(graph_, node) != nullptr || std::holds_alternative<ir::Constant>(node.op)) continue;
      const bool is_apart = KeepsChannelsApart(graph_, node);
      for (const ValueId x : node.operands) {
        if (!is_apart || DepthOf(x) != DepthOf(node.results[0])) KeepAll(x);
      }
      for (const ValueId result : node.results) {
        if (!is_apart) KeepAll(result);
      }
    }
  }

  void KeepWhatIsRead() {
    while (!unvisited_.empty()) {
      const auto [set, channel] = unvisited_.back();
      unvisited_.pop_back();
      for (const ir::Node* writer : sets_[set].writers) {
        const ValueId x = writer->operands[0];
        const size_t source = RootOf(x);
        if (sets_[source].kept.empty() || IsConstant(writer->results[0], channel)) continue;
        const ir::Conv& conv = std::get<ir::Conv>(writer->op);
        const Filter& filter = *conv.filter;
        const int64_t taps = filter.height * filter.width;
        for (int64_t i = 0; i < filter.input_depth; ++i) {
          if (sets_[source].kept[i] || FixedFactor(conv, constants_[x.index], i)) continue;
          for (int64_t tap = 0; tap < taps; ++tap) {
            if (filter.values[(channel * taps + tap) * filter.input_depth + i] != 0) Keep(source, i);
          }
        }
      }
    }
  }

  // Constant channels fill it up first, since they read nothing.
  void RoundUpSet(size_t index) {
    const ValueSet& set = sets_[index];
    const int64_t count = std::ranges::count(set.kept, true);
    int64_t wanted = RoundUp(std::max<int64_t>(count, 1), granule_) - count;
    for (const bool only_constant : {true, false}) {
      for (int64_t channel = 0; channel < std::ssize(set.kept) && wanted > 0; ++channel) {
        const auto is_constant = [&](const ir::Node* writer) { return IsConstant(writer->results[0], channel); };
        if (set.kept[channel] || (only_constant && !std::ranges::all_of(set.writers, is_constant))) continue;
        Keep(index, channel);
        --wanted;
      }
    }
  }

  Dims KeptChannels(ValueId x) {
    Dims channels;
    for (int64_t channel = 0; channel < DepthOf(x); ++channel) {
      if (IsKept(x, channel)) channels.push_back(channel);
    }
    return channels;
  }

  bool LosesChannels(ValueId x) { return std::ranges::count(sets_[RootOf(x)].kept, false) > 0; }

  // A constant output needs no weights: its bias alone gives it, once it holds the fixed inputs' part.
  std::shared_ptr<const Filter> PrunedFilter(const ir::Conv& conv, ValueId x, ValueId result) {
    const Filter& old = *conv.filter;
    const Dims outputs = KeptChannels(result);
    const int64_t taps = old.height * old.width;
    std::vector<std::optional<int64_t>> factors;
    std::vector<bool> is_kept;
    for (int64_t i = 0; i < old.input_depth; ++i) {
      factors.push_back(FixedFactor(conv, constants_[x.index], i));
      is_kept.push_back(conv.depthwise || IsKept(x, i));
    }
    Filter filter{std::ssize(outputs), old.height, old.width, std::ranges::count(is_kept, true)};
    filter.values.reserve(filter.output_depth * taps * filter.input_depth);
    for (const int64_t o : outputs) {
      if (conv.depthwise) factors[0] = FixedFactor(conv, constants_[x.index], o);
      const bool is_constant = IsConstant(result, o);
      int64_t bias = old.biases[o];
      const int16_t* weight = &old.values[o * taps * old.input_depth];
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t i = 0; i < old.input_depth; ++i, ++weight) {
          bias += *weight * factors[i].value_or(0);
          if (is_kept[i]) filter.values.push_back(is_constant || factors[i] ? int16_t{0} : *weight);
        }
      }
      filter.biases.push_back(bias);
      filter.scales.push_back(old.scales[o]);
    }
    return Share(std::move(filter));
  }

  ir::Constant PrunedConstant(const ir::Constant& constant, ValueId x) {
    const int64_t element_bytes = SizeOf(graph_.type(x).element);
    Bytes data;
    for (int64_t index = 0; index < graph_.type(x).Elements(); ++index) {
      const auto element = constant.data->begin() + index * element_bytes;
      if (IsKept(x, index % DepthOf(x))) data.insert(data.end(), element, element + element_bytes);
    }
    return {std::make_shared<const Bytes>(std::move(data))};
  }

  Pruned Rebuild() {
    Pruned pruned{graph_};
    int64_t all_weights = 0;
    int64_t dropped = 0;
    for (ir::Node& node : pruned.graph.nodes) {
      if (node.results.size() != 1) continue;
      const ValueId result = node.results[0];
      auto* conv = std::get_if<ir::Conv>(&node.op);
      if (conv != nullptr && (DenseConvOf(graph_, node) != nullptr || KeepsChannelsApart(graph_, node))) {
        const ValueId x = node.operands[0];
        const Filter& old = *conv->filter;
        all_weights += std::ssize(old.values);
        if (LosesChannels(x) || LosesChannels(result) || !constants_[x.index].empty() ||
            !constants_[result.index].empty()) {
          std::shared_ptr<const Filter> filter = PrunedFilter(*conv, x, result);
          const int64_t new_zeros = std::ranges::count(filter->values, 0) - std::ranges::count(old.values, 0);
          dropped += std::ssize(old.values) - std::ssize(filter->values) + std::max<int64_t>(0, new_zeros);
          conv->filter = std::move(filter);
        }
      }
      if (!LosesChannels(result)) continue;
      if (auto* constant = std::get_if<ir::Constant>(&node.op)) *constant = PrunedConstant(*constant, result);
      ir::Value& value = pruned.graph.values[result.index];
      value.type.shape.back() = std::ssize(KeptChannels(result));
      value.source_tensor = -1;
    }
    pruned.dropped_share = static_cast<double>(dropped) / static_cast<double>(std::max<int64_t>(all_weights, 1));
    return pruned;
  }

  const ir::Graph& graph_;
  const int64_t granule_;
  const std::vector<ConstantChannels> constants_;
  std::vector<size_t> parents_;
  std::vector<ValueSet> sets_;                         // At each one's root.
  std::vector<std::pair<size_t, int64_t>> unvisited_;  // Kept channels whose inputs are not marked yet.
};

}  // namespace

Pruned RemoveDeadChannels(const ir::Graph& graph, int64_t granule) { return Pruner(graph, granule).Run(); }

}  // namespace markeb::passes
