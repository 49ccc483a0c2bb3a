// What is known of each channel of a graph's values. A channel is an index of the last axis.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace markeb::passes {

// A convolution of which each output channel reads every input channel. Null for any other node.
const ir::Conv* DenseConvOf(const ir::Graph& graph, const ir::Node& node);

// Whether each channel of the result depends only on the same channel of those operands that are as deep.
bool KeepsChannelsApart(const ir::Graph& graph, const ir::Node& node);

// For each channel, the element that it holds at every position, for any input. Empty if none is known.
using ConstantChannels = std::vector<std::optional<int64_t>>;

// For each value.
std::vector<ConstantChannels> FindConstantChannels(const ir::Graph& graph);

// If that channel of the input adds the same to every sum for each unit of weight, how much.
std::optional<int64_t> FixedFactor(const ir::Conv& conv, const ConstantChannels& input, int64_t channel);

}  // namespace markeb::passes
