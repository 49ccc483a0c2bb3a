#include "passes/speed/channel_facts.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/scalar.h"
#include "passes/legalize/windows.h"
#include "passes/queries.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

int64_t DepthOf(const ir::Type& type) { return type.shape.empty() ? 1 : type.shape.back(); }

// The expansion of any other window computes more positions than it keeps, which `verify` can excuse only while it
// finds every channel.
bool IsPlainWindow(const Window& window) {
  return std::max(window.y.stride, window.x.stride) <= kMaxStride && window.upscale == Upscale::kNone &&
         std::max(window.y.dilation, window.x.dilation) <= 2;
}

class Separability {
 public:
  Separability(const ir::Type& input, const ir::Type& result)
      : last_(result.shape.size() - 1), input_(input), result_(result) {}

  bool operator()(const ir::Conv& op) const { return op.depthwise && IsPlainWindow(op.window) && IsAsDeep(); }
  bool operator()(const ir::Pool& op) const { return op.function != Function::kDepthSum && IsPlainWindow(op.window); }
  bool operator()(const ir::Convert&) const { return true; }
  bool operator()(const ir::Elementwise&) const { return true; }
  bool operator()(const ir::Resize&) const { return true; }
  bool operator()(const ir::Reduce&) const { return IsAsDeep(); }
  bool operator()(const ir::Reshape&) const { return IsAsDeep(); }
  bool operator()(const ir::Slice&) const { return IsAsDeep(); }
  bool operator()(const ir::Pad&) const { return IsAsDeep(); }
  bool operator()(const ir::Broadcast&) const { return IsAsDeep(); }
  bool operator()(const ir::Concat&) const { return IsAsDeep(); }
  bool operator()(const ir::Transpose& op) const { return op.permutation.back() == last_; }
  bool operator()(const auto&) const { return false; }

 private:
  bool IsAsDeep() const { return DepthOf(input_) == DepthOf(result_); }

  const int64_t last_;
  const ir::Type& input_;
  const ir::Type& result_;
};

std::optional<int64_t> At(const ConstantChannels& channels, int64_t channel) {
  return channels.empty() ? std::nullopt : channels[channels.size() == 1 ? 0 : channel];
}

ConstantChannels OfConstant(const ir::Constant& constant, const ir::Type& type) {
  const int64_t depth = DepthOf(type);
  const int64_t row_bytes = depth * SizeOf(type.element);
  const Bytes& data = *constant.data;
  if (data.empty() || !std::equal(data.begin() + row_bytes, data.end(), data.begin())) return {};
  ConstantChannels channels;
  for (int64_t at = 0; at < row_bytes; at += SizeOf(type.element))
    channels.emplace_back(LoadElement(type.element, &data[at]));
  return channels;
}

// Every sum of the channel lies between two that give the same element before any table.
ConstantChannels OfConv(const ir::Conv& conv, const ConstantChannels& known, DataType input, DataType output) {
  const Filter& filter = *conv.filter;
  if (SizeOf(input) > 2 || SizeOf(output) > 2 || conv.stage.wrap || conv.stage.lookup >= Lookup::kTanh) return {};
  const Interval any = (Interval::Of(input) - conv.input_zero_point).Joined({0, 0});
  const auto range_of = [&](int64_t channel) {
    const std::optional<int64_t> factor = FixedFactor(conv, known, channel);
    return factor ? Interval{*factor, *factor} : any;
  };
  std::vector<Interval> inputs(filter.input_depth);
  for (int64_t i = 0; i < filter.input_depth; ++i) inputs[i] = range_of(i);
  const Interval clamp = ClampOf(conv.stage, output) - conv.stage.zero_point;
  ConstantChannels channels(filter.output_depth);
  const int16_t* weight = filter.values.data();
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    if (conv.depthwise) inputs[0] = range_of(o);
    Interval sum{filter.biases[o], filter.biases[o]};
    for (int64_t tap = 0; tap < filter.height * filter.width; ++tap) {
      for (const Interval& range : inputs) {
        const auto [least, most] = std::minmax({*weight * range.min, *weight * range.max});
        sum = {sum.min + least, sum.max + most};
        ++weight;
      }
    }
    const auto scaled = [&](int64_t value) { return Rescale(value, filter.scales[o], conv.stage.rounding); };
    const Interval result = Interval{scaled(sum.min), scaled(sum.max)}.Clamped(clamp);
    if (result.min == result.max) channels[o] = ir::FinishStage(conv.stage, result.min, output);
  }
  return channels;
}

class Propagator {
 public:
  Propagator(const ir::Graph& graph, const ir::Node& node, const std::vector<ConstantChannels>& known)
      : node_(node), known_(known), input_(graph.type(node.operands[0])), result_(graph.type(node.results[0])) {}

  std::optional<int64_t> Of(int64_t channel) const {
    const std::optional<int64_t> first = At(known_[node_.operands.front().index], channel);
    const std::optional<int64_t> last = At(known_[node_.operands.back().index], channel);
    if (const auto* op = std::get_if<ir::Elementwise>(&node_.op); op != nullptr && op->function == Function::kMul) {
      if (first == op->lhs.zero_point || last == op->rhs.zero_point)
        return ir::ApplyStage(op->stage, 0, result_.element);
    }
    if (!first || !last) return std::nullopt;
    if (IsPointwise(node_.op)) return ir::ApplyPointwise(node_.op, *first, *last, input_.element, result_.element);
    if (const auto* pad = std::get_if<ir::Pad>(&node_.op)) return first == pad->fill ? first : std::nullopt;
    if (const auto* pool = std::get_if<ir::Pool>(&node_.op)) {
      const bool counts_padding = pool->function == Function::kSumPool && IsPadded(pool->window);
      return counts_padding ? std::nullopt : Reduced(pool->function, *first, pool->window.y.taps * pool->window.x.taps);
    }
    if (const auto* reduce = std::get_if<ir::Reduce>(&node_.op))
      return Reduced(reduce->function, *first, input_.Elements() / result_.Elements());
    const auto is_alike = [&](ValueId piece) { return At(known_[piece.index], channel) == first; };
    return IsRearrangement(node_.op) && std::ranges::all_of(node_.operands, is_alike) ? first : std::nullopt;
  }

 private:
  std::optional<int64_t> Reduced(Function function, int64_t element, int64_t count) const {
    if (function == Function::kArgMaxPool) return std::nullopt;
    const int64_t accumulator = (element - InputZeroPoint(node_.op)) * (function == Function::kSumPool ? count : 1);
    return ir::ApplyStage(*ir::StageOf(node_.op), accumulator, result_.element);
  }

  const ir::Node& node_;
  const std::vector<ConstantChannels>& known_;
  const ir::Type& input_;
  const ir::Type& result_;
};

}  // namespace

const ir::Conv* DenseConvOf(const ir::Graph& graph, const ir::Node& node) {
  const auto* conv = std::get_if<ir::Conv>(&node.op);
  const bool is_dense = conv != nullptr && !conv->depthwise && conv->groups == 1 && IsPlainWindow(conv->window) &&
                        SizeOf(graph.type(node.operands[0]).element) <= 2;
  return is_dense ? conv : nullptr;
}

bool KeepsChannelsApart(const ir::Graph& graph, const ir::Node& node) {
  if (node.operands.empty() || node.results.size() != 1 || graph.type(node.results[0]).shape.empty()) return false;
  return std::visit(Separability(graph.type(node.operands[0]), graph.type(node.results[0])), node.op);
}

std::optional<int64_t> FixedFactor(const ir::Conv& conv, const ConstantChannels& input, int64_t channel) {
  const std::optional<int64_t> element = At(input, channel);
  // Padding reads as the zero point.
  if (!element || (IsPadded(conv.window) && *element != conv.input_zero_point)) return std::nullopt;
  return *element - conv.input_zero_point;
}

std::vector<ConstantChannels> FindConstantChannels(const ir::Graph& graph) {
  std::vector<ConstantChannels> known(graph.values.size());
  for (const ir::Node& node : graph.nodes) {
    if (node.results.size() != 1) continue;
    const ir::Type& type = graph.type(node.results[0]);
    ConstantChannels& channels = known[node.results[0].index];
    const bool is_apart = KeepsChannelsApart(graph, node);
    const auto* conv = std::get_if<ir::Conv>(&node.op);
    if (const auto* constant = std::get_if<ir::Constant>(&node.op)) {
      channels = OfConstant(*constant, type);
    } else if (conv != nullptr && (is_apart || DenseConvOf(graph, node) != nullptr)) {
      channels = OfConv(*conv, known[node.operands[0].index], graph.type(node.operands[0]).element, type.element);
    } else if (is_apart && std::ranges::any_of(node.operands, [&](ValueId x) { return !known[x.index].empty(); })) {
      const Propagator propagator(graph, node, known);
      for (int64_t channel = 0; channel < DepthOf(type); ++channel) channels.push_back(propagator.Of(channel));
    }
    if (std::ranges::none_of(channels, [](const auto& element) { return element.has_value(); })) channels = {};
  }
  return known;
}

}  // namespace markeb::passes
