// Neighbouring pixels of a row lie side by side, so a reshape moves them into the depth for nothing:
//
//   conv 3x3, stride 2, of [96,96,3] to 8   becomes   conv 3x2 of [96,48,6] to 8, with one output pixel in each group,
//                                           or        conv 3x2 of [96,24,12] to 16, with two
//
// The other way round, a 3x3 of [32,32,16] is a 3x6 of [32,64,8] with a stride of 2, whose taps leave fewer lanes idle.
#include <algorithm>

#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/speed/rules.h"

namespace markeb::passes {

template <int64_t kPixels>
Replacement FoldColumns(Rewriter& rewriter, const Draft& draft) {
  const auto* conv = draft.As<ir::Conv>();
  if (conv == nullptr || conv->depthwise || conv->window.upscale != Upscale::kNone) return kKeep;
  const WindowAxis& axis = conv->window.x;
  const Filter& old = *conv->filter;
  Dims input = rewriter.shape(draft.x());
  Dims output = draft.type.shape;
  const int64_t group = kPixels * axis.stride;
  // It adds weights that are zero, so only idle lanes can pay for it.
  const bool has_idle_lanes = old.input_depth < rewriter.has().input_lanes;
  if (!has_idle_lanes || group == 1 || axis.dilation > 1 || input[2] % group != 0 || output[2] % kPixels != 0)
    return kKeep;
  // Two views of one map keep it out of bricks, and so out of most rings.
  if (rewriter.Producer<ir::Input>(draft.x()) == nullptr && rewriter.Prefers(&Thrift::keeps_cascades)) return kKeep;
  input = {input[0], input[1], input[2] / group, input[3] * group};
  output = {output[0], output[1], output[2] / kPixels, output[3] * kPixels};

  WindowAxis folded{.pad_before = CeilDiv(axis.pad_before, group)};
  const int64_t blank_columns = folded.pad_before * group - axis.pad_before;
  folded.taps = CeilDiv(blank_columns + (kPixels - 1) * axis.stride + axis.taps, group);
  folded.pad_after = std::max<int64_t>(0, output[2] - 1 + folded.taps - folded.pad_before - input[2]);

  Filter filter = UniformFilter(output[3], old.height, folded.taps, input[3], 0, {});
  const int64_t row = old.width * old.input_depth;
  for (int64_t channel = 0; channel < output[3]; ++channel) {
    const int64_t source = channel % old.output_depth;
    const int64_t first = (blank_columns + channel / old.output_depth * axis.stride) * old.input_depth;
    for (int64_t y = 0; y < old.height; ++y) {
      std::copy_n(&old.values[(source * old.height + y) * row], row,
                  &filter.values[(channel * old.height + y) * folded.taps * input[3] + first]);
    }
    filter.biases[channel] = old.biases[source];
    filter.scales[channel] = old.scales[source];
  }
  ir::Conv wide = *conv;
  wide.window.x = folded;
  wide.filter = Share(std::move(filter));
  const Draft result{std::move(wide), {rewriter.AddReshape(draft.x(), input)}, {draft.type.element, output}};
  return IsPrimitive(rewriter, result) ? rewriter.AddReshape(rewriter.Add(result), draft.type.shape) : kKeep;
}

Replacement UnfoldDepth(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kDepth = 8;
  const auto* conv = draft.As<ir::Conv>();
  if (conv == nullptr || conv->depthwise || conv->window.upscale != Upscale::kNone) return kKeep;
  const WindowAxis& axis = conv->window.x;
  const int64_t parts = conv->filter->input_depth / kDepth;
  const bool has_idle_lanes = conv->filter->input_depth < 4 * kDepth && conv->filter->input_depth % kDepth == 0;
  if (!has_idle_lanes || parts == 1 || axis.taps == 1 || axis.dilation > 1) return kKeep;
  // A ring must be in bricks, and those cannot be read so.
  if (rewriter.Prefers(&Thrift::keeps_cascades)) return kKeep;

  Filter filter = *conv->filter;
  filter.width *= parts;
  filter.input_depth = kDepth;
  ir::Conv shallow = *conv;
  shallow.filter = Share(std::move(filter));
  WindowAxis& unfolded = shallow.window.x;
  for (int64_t* figure : {&unfolded.taps, &unfolded.stride, &unfolded.pad_before, &unfolded.pad_after})
    *figure *= parts;
  const Dims input = rewriter.shape(draft.x());
  const Draft result{
      std::move(shallow), {rewriter.AddReshape(draft.x(), {input[0], input[1], input[2] * parts, kDepth})}, draft.type};
  return IsPrimitive(rewriter, result) ? rewriter.Add(result) : kKeep;
}

template Replacement FoldColumns<1>(Rewriter&, const Draft&);
template Replacement FoldColumns<2>(Rewriter&, const Draft&);
template Replacement FoldColumns<4>(Rewriter&, const Draft&);
template Replacement FoldColumns<8>(Rewriter&, const Draft&);

}  // namespace markeb::passes
