#include "passes/channel_selection.h"

#include "passes/idioms.h"
#include "passes/optimize/index_map.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxSelectedDepth = 512;

int64_t CountRuns(const Dims& channels) {
  int64_t runs = 1;
  for (size_t i = 1; i < channels.size(); ++i) runs += channels[i] != channels[i - 1] + 1;
  return runs;
}

// The input channel of each output channel, if the convolution only picks channels.
std::optional<Dims> SelectionOf(const ir::Conv* conv, DataType input, DataType output) {
  if (conv == nullptr || conv->depthwise || conv->groups != 1 || conv->window != Window{} || input != output ||
      conv->input_zero_point != 0 || conv->filter->scales[0] != Scale{} || conv->stage != OutputStage{}) {
    return std::nullopt;
  }
  const Filter& filter = *conv->filter;
  Dims channels;
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    const auto row = filter.values.begin() + o * filter.input_depth;
    const auto end = row + filter.input_depth;
    channels.push_back(std::find(row, end, 1) - row);
    if (channels[o] == filter.input_depth || std::count(row, end, 0) != filter.input_depth - 1 ||
        filter.biases[o] != 0 || filter.scales[o] != Scale{}) {
      return std::nullopt;
    }
  }
  return channels;
}

std::optional<Dims> SelectionMaking(const Rewriter& rewriter, ValueId x) {
  const auto* conv = rewriter.Producer<ir::Conv>(x);
  if (conv == nullptr) return std::nullopt;
  const ir::Type& input = rewriter.graph().type(rewriter.OperandOf(x));
  const ir::Type& output = rewriter.graph().type(x);
  if (input.shape[1] != output.shape[1] || input.shape[2] != output.shape[2]) return std::nullopt;
  return SelectionOf(conv, input.element, output.element);
}

// The channels that `map` picks, if it keeps the pixels of a source with `depth` channels in their order.
std::optional<Dims> PickedChannels(const IndexMap& map, int64_t depth) {
  const IndexMap::Digits pixels = IndexMap::Joined(std::span(map.axes()).first(map.axes().size() - 1));
  if (pixels.size() != 1 || pixels[0].stride != depth) return std::nullopt;
  Dims channels = {map.offset()};
  for (const IndexMap::Digit& digit : map.axes().back()) {
    Dims longer;
    for (int64_t channel : channels) {
      for (int64_t i = 0; i < digit.size; ++i) longer.push_back(channel + i * digit.stride);
    }
    channels = std::move(longer);
  }
  return channels.back() < depth ? std::optional(channels) : std::nullopt;
}

// `channels` of `source`, seen as pixels of `depth` channels, in the shape of `draft`.
ValueId Pick(Rewriter& rewriter, const Draft& draft, ValueId source, int64_t depth, const Dims& channels) {
  Dims shape = draft.type.shape;
  shape.back() = depth;
  if (CountRuns(channels) == 1) {
    return rewriter.AddAxisSlice(rewriter.AddReshape(source, shape), shape.size() - 1, channels[0],
                                 draft.type.shape.back());
  }
  if (!SelectsFasterByConvolution({draft.type.element, shape}, channels)) return kKeep;
  return SelectChannels(rewriter, rewriter.AddReshape(source, shape), channels);
}

ValueId SelectInPlaceOfViews(Rewriter& rewriter, const Draft& draft) {
  constexpr size_t kMaxViews = 8;
  std::vector<ValueId> chain = {draft.x()};
  while (chain.size() < kMaxViews && IsView(rewriter.NodeOf(chain.back()).op))
    chain.push_back(rewriter.OperandOf(chain.back()));
  const int64_t pixels = draft.type.Elements() / draft.type.shape.back();
  for (; !chain.empty(); chain.pop_back()) {
    const ValueId source = chain.back();
    const int64_t elements = rewriter.graph().type(source).Elements();
    const int64_t depth = elements / pixels;
    if (elements % pixels != 0 || draft.type.shape.back() > 4 * kMaxSelectedDepth) continue;
    IndexMap map(rewriter.graph().type(source).shape);
    bool follows = true;
    bool transposes = draft.As<ir::Transpose>() != nullptr;
    for (auto view = chain.rbegin() + 1; follows && view != chain.rend(); ++view) {
      follows = map.Follow(rewriter.NodeOf(*view).op, rewriter.graph().type(*view).shape);
      transposes |= rewriter.Producer<ir::Transpose>(*view) != nullptr;
    }
    std::optional<Dims> channels =
        follows && map.Follow(draft.op, draft.type.shape) ? PickedChannels(map, depth) : std::nullopt;
    if (!channels) continue;
    const std::optional<Dims> earlier = SelectionMaking(rewriter, source);
    if (earlier && earlier->size() == depth && (channels->size() < depth || CountRuns(*channels) > 1)) {
      for (int64_t& channel : *channels) channel = (*earlier)[channel];
      const ValueId origin = rewriter.OperandOf(source);
      return Pick(rewriter, draft, origin, rewriter.shape(origin).back(), *channels);
    }
    return transposes || CountRuns(*channels) > 1 ? Pick(rewriter, draft, source, depth, *channels) : kKeep;
  }
  return kKeep;
}

// Pieces [.., C, 1] that are joined on their last axis lie side by side first, and are then shuffled.
ValueId SelectInPlaceOfInterleaving(Rewriter& rewriter, const Draft& draft, const ir::Concat& concat) {
  const size_t rank = draft.type.shape.size();
  const auto count = static_cast<int64_t>(draft.operands.size());
  if (rank < 3 || draft.type.shape.back() != count || draft.type.shape[rank - 2] > kMaxSelectedDepth / count)
    return kKeep;
  Dims shape(draft.type.shape.begin(), draft.type.shape.end() - 1);
  const int64_t depth = shape.back();
  Dims channels(depth * count);
  for (int64_t i = 0; i < count; ++i) {
    const ir::Type& piece = rewriter.graph().type(draft.operands[i]);
    if (!std::equal(shape.begin(), shape.end(), piece.shape.begin())) return kKeep;
    for (int64_t c = 0; c < depth; ++c) channels[c * count + concat.places[i].begin.back()] = i * depth + c;
  }
  std::vector<ValueId> pieces;
  for (ValueId piece : draft.operands) pieces.push_back(rewriter.AddReshape(piece, shape));
  const ValueId joined = rewriter.AddConcat(std::move(pieces), rank - 2);
  if (!SelectsFasterByConvolution(rewriter.type(joined), channels)) return kKeep;
  return rewriter.AddReshape(SelectChannels(rewriter, joined, channels), draft.type.shape);
}

}  // namespace

ValueId SelectChannels(Rewriter& rewriter, ValueId x, const Dims& channels, int64_t fill) {
  Dims shape = rewriter.shape(x);
  const int64_t depth = shape.back();
  Filter filter = UniformFilter(static_cast<int64_t>(channels.size()), 1, 1, depth, 0, {});
  for (size_t o = 0; o < channels.size(); ++o) {
    if (channels[o] >= 0) filter.values[o * depth + channels[o]] = 1;
    if (channels[o] < 0) filter.biases[o] = fill;
  }
  const ValueId image = rewriter.AddReshape(x, ImageShape(shape));
  shape.back() = filter.output_depth;
  return rewriter.AddReshape(rewriter.AddConv(image, {.filter = Share(std::move(filter))}, rewriter.element(x)), shape);
}

bool SelectsFasterByConvolution(const ir::Type& type, const Dims& channels) {
  constexpr int64_t kMinPixels = 16;
  const int64_t runs = CountRuns(channels);
  const int64_t depth = type.shape.back();
  const auto count = static_cast<int64_t>(channels.size());
  return CanConvolve(type.element) && depth <= kMaxSelectedDepth && count <= 4 * kMaxSelectedDepth && runs > 2 &&
         runs * 4 > count && type.Elements() / depth >= kMinPixels;
}

Replacement FindChannelSelection(Rewriter& rewriter, const Draft& draft) {
  if (const auto* concat = draft.As<ir::Concat>()) return SelectInPlaceOfInterleaving(rewriter, draft, *concat);
  return IsView(draft.op) && draft.type.shape.size() > 1 ? SelectInPlaceOfViews(rewriter, draft) : kKeep;
}

Replacement FoldChannelSelection(Rewriter& rewriter, const Draft& draft) {
  const auto* conv = draft.As<ir::Conv>();
  if (conv == nullptr || conv->depthwise || conv->groups != 1) return kKeep;
  const ValueId selected = rewriter.Producer<ir::Reshape>(draft.x()) ? rewriter.OperandOf(draft.x()) : draft.x();
  const std::optional<Dims> channels = SelectionMaking(rewriter, selected);
  const Filter& old = *conv->filter;
  if (!channels || channels->size() != old.input_depth) return kKeep;
  const ValueId source = rewriter.OperandOf(selected);
  Dims shape = rewriter.shape(draft.x());
  const int64_t depth = shape.back() = rewriter.shape(source).back();
  // In multiplications for each pixel. Writing a channel out takes as long as about 64.
  const int64_t taps = old.output_depth * old.height * old.width;
  const bool only_reader = rewriter.Readers(draft.x()) == 1 && rewriter.Readers(selected) == 1;
  if (taps * (depth - old.input_depth) > (only_reader ? old.input_depth * (depth + 64) : 0)) return kKeep;

  Filter filter = Blanked(old, old.height, old.width, depth);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t i = 0; i < old.input_depth; ++i) {
      int16_t& weight = filter.values[tap * depth + (*channels)[i]];
      if (weight != 0) return kKeep;  // A channel that is picked twice could take the weight out of range.
      weight = old.values[tap * old.input_depth + i];
    }
  }
  ir::Conv folded = *conv;
  folded.filter = Share(std::move(filter));
  return rewriter.Add(std::move(folded), {rewriter.AddReshape(source, shape)}, draft.type);
}

}  // namespace markeb::passes
