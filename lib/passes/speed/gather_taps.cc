#include "passes/speed/gather_taps.h"

#include <algorithm>
#include <vector>

#include "cost/cost.h"
#include "passes/idioms.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

// Deeper inputs already fill the array.
constexpr int64_t kShallowDepth = 8;
constexpr int64_t kMostGatheredChannels = 64;
// To fetch the gathering's own weights from slow memory.
constexpr int64_t kWeightFetchCycles = 200;

// One axis of a window, as a gathering of `gather.taps` neighbours followed by a window over the groups.
struct AxisSplit {
  WindowAxis gather;
  WindowAxis rest;
  int64_t groups = 0;

  int64_t size() const { return gather.taps; }
};

// Groups of `size` positions start every `step`. A group that is all padding becomes padding of the second window.
AxisSplit SplitAxis(const WindowAxis& axis, int64_t inputs, int64_t size, int64_t step) {
  const int64_t outputs = ir::WindowOutputs(inputs, axis);
  const int64_t pad = axis.pad_before;
  AxisSplit split{.gather = {.taps = size, .stride = step}};
  split.rest = {.taps = CeilDiv(axis.taps, size), .stride = axis.stride / step};
  if (split.rest.taps > 1) split.rest.dilation = size / step;
  split.rest.pad_before = pad >= size ? (pad - size) / step + 1 : 0;
  split.gather.pad_before = pad - split.rest.pad_before * step;

  const int64_t needed = (outputs - 1) * split.rest.stride + split.rest.Extent() - split.rest.pad_before;
  split.groups = std::min(needed, CeilDiv(inputs + split.gather.pad_before, step));
  split.rest.pad_after = needed - split.groups;
  split.gather.pad_after = std::max<int64_t>(0, (split.groups - 1) * step + size - split.gather.pad_before - inputs);
  // The gathering may reach further than the second window needs.
  split.groups = ir::WindowOutputs(inputs, split.gather);
  return split;
}

bool IsSound(const AxisSplit& split, const WindowAxis& axis, int64_t inputs) {
  const WindowAxis& rest = split.rest;
  return split.groups > 0 && ir::WindowOutputs(split.groups, rest) == ir::WindowOutputs(inputs, axis) &&
         std::max(rest.pad_before, rest.pad_after) < std::min<int64_t>(rest.Extent(), 32) && rest.Extent() <= 64 &&
         std::max(split.gather.pad_before, split.gather.pad_after) < std::min<int64_t>(split.size(), 32);
}

// The first leaves the axis as it is.
std::vector<AxisSplit> SplitsOf(const WindowAxis& axis, int64_t inputs) {
  std::vector<AxisSplit> splits = {{.rest = axis, .groups = inputs}};
  // The second window's dilation is the size over the step, and the hardware has only 1 and 2.
  for (const int64_t size : {axis.stride, 2 * axis.stride, axis.taps}) {
    if (size <= splits.back().size() || size > axis.taps) continue;
    const AxisSplit split = SplitAxis(axis, inputs, size, axis.stride);
    if (IsSound(split, axis, inputs)) splits.push_back(split);
  }
  return splits;
}

struct Split {
  AxisSplit y;
  AxisSplit x;
};

cost::Access MapOf(const Hwc& shape, DataType type, Layout layout) {
  return {.type = type, .layout = layout, .shape = shape, .pixel_bytes = shape.c * SizeOf(type)};
}

// The scheduler has not yet said where anything lives, so the forms are compared with everything in SRAM.
target::Target SramSystem(const target::Npu& npu) {
  target::Target target = {.npu = npu};
  target.memories[0].bytes_per_cycle = npu.port_bytes * npu.has.sram_ports;
  return target;
}

class TapGatherer {
 public:
  TapGatherer(const target::Npu& npu, const ir::Type& input, const ir::Conv& conv, DataType output)
      : target_(SramSystem(npu)),
        conv_(conv),
        input_type_(input.element),
        output_type_(output),
        input_{input.shape[1], input.shape[2], input.shape[3]},
        output_{ir::WindowOutputs(input_.h, conv.window.y), ir::WindowOutputs(input_.w, conv.window.x),
                conv.filter->output_depth} {}

  std::optional<Split> Choose() const {
    const std::vector<Split> candidates = Candidates();
    if (candidates.empty()) return std::nullopt;
    std::optional<Split> best;
    int64_t least = ConvCycles(input_, conv_.window, output_, output_type_);
    for (const Split& split : candidates) {
      const int64_t cycles = Cycles(split);
      if (cycles >= least) continue;
      least = cycles;
      best = split;
    }
    return best;
  }

  ir::ValueId Build(ir::Builder& builder, ir::ValueId x, const Split& split) const {
    const ir::ValueId gathered = builder.AddConv(x, GatheringConv(split), input_type_);
    ir::Conv rest = conv_;
    rest.window = {split.y.rest, split.x.rest};
    rest.filter = RegroupedFilter(split);
    return builder.AddConv(gathered, std::move(rest), output_type_);
  }

 private:
  Hwc Gathered(const Split& split) const {
    return {split.y.groups, split.x.groups, split.y.size() * split.x.size() * input_.c};
  }

  std::vector<Split> Candidates() const {
    std::vector<Split> candidates;
    const std::vector<AxisSplit> rows = SplitsOf(conv_.window.y, input_.h);
    const WindowAxis& axis = conv_.window.x;
    for (const AxisSplit& columns : SplitsOf(axis, input_.w)) {
      for (const AxisSplit& row : rows) {
        const Hwc shape = Gathered({row, columns});
        // The gathered map must not set the peak of SRAM.
        const bool small = shape.Elements() * SizeOf(input_type_) <= output_.Elements() * SizeOf(output_type_);
        if (small && shape.c > input_.c && shape.c <= kMostGatheredChannels) candidates.push_back({row, columns});
      }
    }
    return candidates;
  }

  int64_t Cycles(const Split& split) const {
    const Hwc shape = Gathered(split);
    const Window rest = {split.y.rest, split.x.rest};
    return ConvCycles(input_, {split.y.gather, split.x.gather}, shape, input_type_) + kOperationCycles +
           kWeightFetchCycles + ConvCycles(shape, rest, output_, output_type_);
  }

  int64_t ConvCycles(const Hwc& input, const Window& window, const Hwc& output, DataType type) const {
    const auto layout = [](const Hwc& shape) { return shape.c < kBrickDepth ? Layout::kNhwc : Layout::kBricks; };
    const cost::Workload workload = {
        .function = Function::kConvolution,
        .window = window,
        .ifm = MapOf(input, input_type_, Layout::kNhwc),
        .ofm = MapOf(output, type, layout(output)),
        .wide_accumulator = cost::NeedsWideAccumulator(target_.npu, Function::kConvolution, input_type_),
        .weight_bytes = window.y.taps * window.x.taps * input.c * output.c,
        .scale_bytes = target::kScaleRecordBytes * output.c};
    const std::optional<target::Blocking> blocking = cost::ChooseBlocking(target_, workload);
    if (!blocking) return int64_t{1} << 50;
    return cost::LoneCycles(target_, workload, *blocking);
  }

  // Padding reads as the zero point, and so comes out as it.
  ir::Conv GatheringConv(const Split& split) const {
    const int64_t depth = Gathered(split).c;
    Filter filter = UniformFilter(depth, split.y.size(), split.x.size(), input_.c, 0, {});
    for (int64_t channel = 0; channel < depth; ++channel) filter.values[channel * depth + channel] = 1;
    return {.window = {split.y.gather, split.x.gather},
            .input_zero_point = conv_.input_zero_point,
            .filter = Share(std::move(filter)),
            .stage = {.zero_point = conv_.input_zero_point}};
  }

  std::shared_ptr<const Filter> RegroupedFilter(const Split& split) const {
    const Filter& source = *conv_.filter;
    Filter filter = Blanked(source, split.y.rest.taps, split.x.rest.taps, Gathered(split).c);
    const int16_t* value = source.values.data();
    for (int64_t output = 0; output < source.output_depth; ++output) {
      for (int64_t y = 0; y < source.height; ++y) {
        for (int64_t x = 0; x < source.width; ++x, value += input_.c) {
          const int64_t tap = (output * filter.height + y / split.y.size()) * filter.width + x / split.x.size();
          const int64_t pixel = y % split.y.size() * split.x.size() + x % split.x.size();
          std::copy_n(value, input_.c, &filter.values[tap * filter.input_depth + pixel * input_.c]);
        }
      }
    }
    return Share(std::move(filter));
  }

  target::Target target_;
  const ir::Conv& conv_;
  DataType input_type_;
  DataType output_type_;
  Hwc input_;
  Hwc output_;
};

}  // namespace

std::optional<ir::ValueId> GatherTaps(ir::Builder& builder, const target::Npu& npu, ir::ValueId x, const ir::Conv& conv,
                                      DataType output) {
  const ir::Type input = builder.type(x);
  const Window& window = conv.window;
  if (conv.depthwise || conv.groups != 1 || input.shape[3] > kShallowDepth || window.y.taps * window.x.taps == 1 ||
      window.upscale != Upscale::kNone || window.y.dilation != 1 || window.x.dilation != 1) {
    return std::nullopt;
  }
  // The gathered map is stored with the input's zero point.
  const bool storable = SizeOf(input.element) == 1 ? conv.input_zero_point >= MinOf(input.element) &&
                                                         conv.input_zero_point <= MaxOf(input.element)
                                                   : input.element == DataType::kInt16 && conv.input_zero_point == 0;
  if (!storable) return std::nullopt;
  const TapGatherer gatherer(npu, input, conv, output);
  const std::optional<Split> split = gatherer.Choose();
  if (!split) return std::nullopt;
  return gatherer.Build(builder, x, *split);
}

Replacement FillShallowArray(Rewriter& rewriter, const Draft& draft) {
  const auto* conv = draft.As<ir::Conv>();
  if (conv == nullptr) return kKeep;
  const ValueId x = draft.x();
  // A legal convolution may ask for fewer outputs than its window yields, and the gathering would make them all.
  const auto& input = rewriter.graph().type(x).shape;
  if (draft.type.shape[1] != ir::WindowOutputs(input[1], conv->window.y) ||
      draft.type.shape[2] != ir::WindowOutputs(input[2], conv->window.x)) {
    return kKeep;
  }
  const std::optional<ValueId> faster = GatherTaps(rewriter, rewriter.npu(), x, *conv, draft.type.element);
  return !faster || rewriter.PrefersLean(rewriter.type(rewriter.OperandOf(*faster)).SizeBytes()) ? kKeep : *faster;
}

}  // namespace markeb::passes
