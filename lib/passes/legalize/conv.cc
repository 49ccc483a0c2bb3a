// Convolutions beyond the hardware's range, as several within it.
#include <numeric>

#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/windows.h"
#include "passes/ranges.h"
#include "target/multipliers.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxKernelHeight = 64;
constexpr int64_t kMaxKernelArea = 4096;
constexpr int64_t kMaxWeightSum = 127 * 65536;

const ir::Conv& ConvAt(const Draft& draft) { return *draft.As<ir::Conv>(); }

Draft WithFilter(Draft draft, Filter filter) {
  std::get<ir::Conv>(draft.op).filter = Share(std::move(filter));
  return draft;
}

Replacement LegalizeConvInput(Rewriter& rewriter, const Draft& draft) {
  const ir::Conv& conv = ConvAt(draft);
  const DataType input = rewriter.element(draft.x());
  if (input == kUint16 || !Interval::Of(input).Contains(conv.input_zero_point)) {
    return Unsupported("a convolution reads u8, i8 or i16 with a zero point in that range, not %s with %d",
                       NameOf(input), conv.input_zero_point);
  }
  const Window& window = conv.window;
  const bool upscales_well = rewriter.has().upscaling && window.y.stride == 1 && window.x.stride == 1 &&
                             window.y.dilation == 1 && window.x.dilation == 1 && conv.groups == 1 &&
                             (window.upscale == Upscale::kNearest) == conv.depthwise &&
                             std::max(window.y.taps, window.x.taps) <= 16 &&
                             std::max(window.y.pad_before, window.y.pad_after) < window.y.taps &&
                             std::max(window.x.pad_before, window.x.pad_after) < window.x.taps &&
                             (!conv.depthwise || draft.type.shape[3] == rewriter.shape(draft.x())[3]);
  if (window.upscale != Upscale::kNone && !upscales_well) return DetachUpscale(rewriter, draft);
  if (TakesZeroPoint(rewriter, input, conv.input_zero_point)) return kKeep;

  // The zero point moves into the bias, so the padding has to hold it too.
  Filter filter = *conv.filter;
  const size_t count = filter.values.size() / filter.output_depth;
  for (size_t i = 0; i < filter.values.size(); ++i)
    filter.biases[i / count] -= int64_t{filter.values[i]} * conv.input_zero_point;
  Draft folded = WithFilter(draft, std::move(filter));
  folded.operands[0] = rewriter.AddPad(draft.x(), {0, window.y.pad_before, window.x.pad_before, 0},
                                       {0, window.y.pad_after, window.x.pad_after, 0}, conv.input_zero_point);
  std::get<ir::Conv>(folded.op).input_zero_point = 0;
  for (size_t axis : {kRows, kColumns}) AxisOf(folded, axis).pad_before = AxisOf(folded, axis).pad_after = 0;
  return rewriter.Add(std::move(folded));
}

// A dense filter for groups first to first + count, with zeros between them.
Filter BlockDiagonal(const Filter& old, int64_t group_outputs, int64_t first, int64_t count) {
  Filter filter = UniformFilter(count * group_outputs, old.height, old.width, count * old.input_depth, 0, {});
  const int64_t taps = old.height * old.width;
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    const int64_t source = first * group_outputs + o;
    filter.biases[o] = old.biases[source];
    filter.scales[o] = old.scales[source];
    for (int64_t tap = 0; tap < taps; ++tap) {
      std::copy_n(&old.values[(source * taps + tap) * old.input_depth], old.input_depth,
                  &filter.values[(o * taps + tap) * filter.input_depth + o / group_outputs * old.input_depth]);
    }
  }
  return filter;
}

// A depth multiplier is a group for each input channel. The array reads all its input lanes whether they are used or
// not, so bundling small groups costs nothing.
Replacement SplitGroups(Rewriter& rewriter, const Draft& draft) {
  const ir::Conv& conv = ConvAt(draft);
  const int64_t depth = rewriter.graph().type(draft.x()).shape[3];
  const int64_t groups = conv.depthwise ? depth : conv.groups;
  const int64_t group_outputs = draft.type.shape[3] / groups;
  if (conv.depthwise ? group_outputs == 1 : groups == 1) return kKeep;
  Draft part = draft;
  auto& dense = std::get<ir::Conv>(part.op);
  dense.groups = 1;
  dense.depthwise = groups == depth && group_outputs == 1;
  if (dense.depthwise || groups == 1) return rewriter.Add(std::move(part));

  const int64_t group_inputs = depth / groups;
  const int64_t bundle = std::max<int64_t>(1, rewriter.has().input_lanes / group_inputs);
  MARKEB_RETURN_IF_ERROR(CheckPieces(groups / bundle, "a convolution with so many groups"));
  std::vector<ValueId> pieces;
  for (int64_t first = 0; first < groups; first += bundle) {
    const int64_t count = std::min(bundle, groups - first);
    dense.filter = Share(BlockDiagonal(*conv.filter, group_outputs, first, count));
    part.operands[0] = rewriter.AddAxisSlice(draft.x(), 3, first * group_inputs, count * group_inputs);
    part.type.shape[3] = count * group_outputs;
    pieces.push_back(rewriter.Add(part));
  }
  return rewriter.AddConcat(std::move(pieces), 3);
}

// A few zeros in the kernel cost less than more operations. Otherwise each sub-grid of the input is convolved alone.
Replacement SplitDilation(Rewriter& rewriter, const Draft& draft) {
  for (size_t axis : {kRows, kColumns}) {
    const WindowAxis& window = AxisOf(draft, axis);
    if (window.dilation <= 2) continue;
    Draft part = draft;
    const int64_t dilation = AxisOf(part, axis).dilation = 2 - window.dilation % 2;
    const int64_t step = window.dilation / dilation;
    const int64_t taps = (window.taps - 1) * step + 1;
    if (2 * taps <= 5 * window.taps && window.Extent() <= 32) {
      RemapTaps(part, axis, taps, [&](int64_t tap) { return tap % step == 0 ? tap / step : -1; });
      return rewriter.Add(std::move(part));
    }
    const int64_t period = step / std::gcd(step, window.stride);
    const int64_t outputs = draft.type.shape[axis];
    MARKEB_RETURN_IF_ERROR(CheckPieces(std::min(period, outputs), "so large a dilation"));
    AxisOf(part, axis).stride = window.stride * period / step;
    std::vector<ValueId> phases;
    for (int64_t phase = 0; phase < std::min(period, outputs); ++phase) {
      const int64_t first = phase * window.stride - window.pad_before;
      phases.push_back(rewriter.Add(Narrowed(rewriter, part, axis, first, step, CeilDiv(outputs - phase, period))));
    }
    return Interleave(rewriter, std::move(phases), axis);
  }
  return kKeep;
}

Replacement LegalizeConvStride(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kMaxFoldedRows = 64;
  for (size_t axis : {kColumns, kRows}) {
    const WindowAxis& window = AxisOf(draft, axis);
    if (window.stride <= kMaxStride) continue;
    const bool folds = !ConvAt(draft).depthwise && window.taps > 1 && window.stride <= 4 * window.taps &&
                       (axis == kColumns || window.stride <= kMaxFoldedRows);
    return folds ? rewriter.Add(FoldIntoDepth(rewriter, draft, axis, window.stride))
                 : SplitStride(rewriter, draft, axis);
  }
  return kKeep;
}

Replacement DetachPadding(Rewriter& rewriter, const Draft& draft) {
  const int64_t most = MaxPadding(rewriter, draft);
  Dims before(4, 0);
  Dims after(4, 0);
  for (size_t axis : {kRows, kColumns}) {
    const WindowAxis& window = AxisOf(draft, axis);
    before[axis] = std::max<int64_t>(0, window.pad_before - std::min(most, window.Extent() - 1));
    after[axis] = std::max<int64_t>(0, window.pad_after - std::min(most + 1, window.Extent() - 1));
  }
  const ValueId padded = rewriter.AddPad(draft.x(), before, after, InputZeroPoint(draft.op));
  if (padded == draft.x()) return kKeep;
  Draft inner{draft.op, {padded}, draft.type};
  for (size_t axis : {kRows, kColumns}) {
    AxisOf(inner, axis).pad_before -= before[axis];
    AxisOf(inner, axis).pad_after -= after[axis];
  }
  return rewriter.Add(std::move(inner));
}

int64_t LargestWeightSum(const Filter& filter) {
  const int64_t count = filter.height * filter.width * filter.input_depth;
  if (count * 255 <= kMaxWeightSum) return count * 255;
  int64_t largest = 0;
  for (auto row = filter.values.begin(); row != filter.values.end(); row += count) {
    largest = std::max(largest, std::accumulate(row, row + count, int64_t{0},
                                                [](int64_t sum, int16_t value) { return sum + std::abs(value); }));
  }
  return largest;
}

Draft SwapRowsAndColumns(Rewriter& rewriter, const Draft& draft) {
  const Filter& old = *ConvAt(draft).filter;
  Filter filter = old;
  std::swap(filter.height, filter.width);
  for (int64_t row = 0; row < old.output_depth * old.height; ++row) {
    for (int64_t x = 0; x < old.width; ++x) {
      std::copy_n(
          &old.values[(row * old.width + x) * old.input_depth], old.input_depth,
          &filter.values[((row / old.height * old.width + x) * old.height + row % old.height) * old.input_depth]);
    }
  }
  Draft swapped = WithFilter(draft, std::move(filter));
  std::swap(AxisOf(swapped, kRows), AxisOf(swapped, kColumns));
  std::swap(swapped.type.shape[kRows], swapped.type.shape[kColumns]);
  swapped.operands[0] = rewriter.AddTranspose(draft.x(), {0, 2, 1, 3});
  return swapped;
}

// The sum over taps or input channels first to first + count. `draft` stores plain int32 sums.
ValueId PartialSum(Rewriter& rewriter, Draft draft, size_t axis, int64_t first, int64_t count) {
  if (axis != 3) {
    const WindowAxis window = AxisOf(draft, axis);
    const int64_t outputs = draft.type.shape[axis];
    RemapTaps(draft, axis, count, [&](int64_t tap) { return first + tap; });
    draft = Narrowed(rewriter, draft, axis, first * window.dilation - window.pad_before, 1, outputs);
  }
  Filter filter = *ConvAt(draft).filter;
  if (axis == 3) {
    std::vector<int16_t> values;
    for (auto tap = filter.values.begin(); tap != filter.values.end(); tap += filter.input_depth) {
      values.insert(values.end(), tap + first, tap + first + count);
    }
    filter.values = std::move(values);
    filter.input_depth = count;
    draft.operands[0] = rewriter.AddAxisSlice(draft.x(), 3, first, count);
  }
  if (first > 0) filter.biases.assign(filter.biases.size(), 0);
  return rewriter.Add(WithFilter(std::move(draft), std::move(filter)));
}

Replacement SplitKernel(Rewriter& rewriter, const Draft& draft) {
  const ir::Conv& conv = ConvAt(draft);
  const int64_t height = conv.window.y.Extent();
  const int64_t width = conv.window.x.Extent();
  const int64_t depth = conv.filter->input_depth;
  const bool too_large = height * width > kMaxKernelArea;
  const bool too_heavy = depth > target::kMaxAxis || LargestWeightSum(*conv.filter) > kMaxWeightSum;
  if (height <= kMaxKernelHeight && !too_large && !too_heavy) return kKeep;
  if (!too_large && !too_heavy) {
    return rewriter.AddTranspose(rewriter.Add(SwapRowsAndColumns(rewriter, draft)), {0, 2, 1, 3});
  }
  if (const Interval sums = RunningSumRange(rewriter, draft); !sums.Fits(kInt32)) {
    return Unsupported("a kernel of %dx%dx%d is summed in 32-bit parts, but its sums reach %d; make it smaller", height,
                       width, depth, sums.Magnitude());
  }
  if (draft.type.element != kInt32 || conv.stage != OutputStage{} || UniformScale(draft.op) != Scale{}) {
    const Replacement detached = DetachStage(rewriter, draft);
    if (detached.ok()) return detached;
    return WithContext(detached.status(), "a kernel of %dx%dx%d is summed in parts", height, width, depth);
  }
  const size_t axis = too_large || depth == 1 ? (conv.window.y.taps > 1 ? kRows : kColumns) : 3;
  const int64_t size = axis == 3 ? depth : AxisOf(draft, axis).taps;
  const int64_t parts = std::max<int64_t>(2, CeilDiv(height * width, kMaxKernelArea));
  const int64_t each = std::max<int64_t>(1, axis == 3 ? CeilDiv(size, 2) : size / parts);
  MARKEB_RETURN_IF_ERROR(CheckPieces(size / each, "so large a kernel"));
  ValueId sum = PartialSum(rewriter, draft, axis, 0, each);
  for (int64_t first = each; first < size; first += each) {
    sum = AddPlain(rewriter, Function::kAdd, sum,
                   PartialSum(rewriter, draft, axis, first, std::min(each, size - first)), kInt32);
  }
  return sum;
}

Replacement CheckBiases(Rewriter& rewriter, const Draft& draft) {
  const ir::Conv& conv = ConvAt(draft);
  const bool wide_input = SizeOf(rewriter.graph().type(draft.x()).element) == 2;
  const bool wide = wide_input && !target::ForbidsWideAccumulator(rewriter.npu(), conv.filter.get());
  const int bits = (wide ? rewriter.has().wide_record : rewriter.has().narrow_record).bias;
  const Interval held{-(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1};
  const auto [least, most] = std::minmax_element(conv.filter->biases.begin(), conv.filter->biases.end());
  for (int64_t bias : {*least, *most}) {
    if (!held.Contains(bias)) return Unsupported("a bias is %d; the NPU holds %d bits", bias, bits);
  }
  // Only a huge bias can take the sums of a kernel that is not split beyond a wide accumulator.
  const Interval reach = Interval{*least, *most} + Interval::Of(kInt16) * (2 * kMaxWeightSum);
  if (wide && !reach.Within(held)) {
    if (const Interval sums = RunningSumRange(rewriter, draft); !sums.Within(held)) {
      return Unsupported("with its bias its sums reach %d; the NPU holds %d bits", sums.Magnitude(), bits);
    }
  }
  return kKeep;
}

// The hardware has no batches, but a 1x1 convolution does not care where its pixels lie.
Replacement MergeBatches(Rewriter& rewriter, const Draft& draft) {
  const Dims& in = rewriter.graph().type(draft.x()).shape;
  const Window& window = ConvAt(draft).window;
  if (in[0] == 1 || window.y != WindowAxis{} || window.upscale != Upscale::kNone || in[1] != draft.type.shape[1]) {
    return kKeep;
  }
  const bool is_list = in[2] == 1 && window.x == WindowAxis{};
  const Dims shape = is_list ? PixelGrid(rewriter, in[0] * in[1], in[3]) : Dims{1, in[0] * in[1], in[2], in[3]};
  const ir::Type type{draft.type.element, {1, shape[1], is_list ? shape[2] : draft.type.shape[2], draft.type.shape[3]}};
  return rewriter.AddReshape(rewriter.Add(draft.op, {rewriter.AddReshape(draft.x(), shape)}, type), draft.type.shape);
}

// The outputs first, first + stride and so on along `axis` of a transposed convolution are an ordinary one.
struct Phase {
  int64_t taps;
  int64_t first_input;
};

Phase PhaseOf(const WindowAxis& axis, int64_t first, int64_t last) {
  const int64_t lowest = CeilDiv(first + axis.pad_before - (axis.Extent() - 1), axis.stride);
  const int64_t highest = FloorDiv(last + axis.pad_before, axis.stride);
  return {std::max<int64_t>(1, highest - lowest + 1), lowest};
}

// The tap through which `input` reaches `output`, or -1.
int64_t TransposedTap(const WindowAxis& axis, int64_t output, int64_t input) {
  const int64_t offset = output + axis.pad_before - input * axis.stride;
  return offset >= 0 && offset < axis.Extent() && offset % axis.dilation == 0 ? offset / axis.dilation : -1;
}

// One phase of the rows and `count` phases of the columns, which lie side by side in depth.
ValueId AddPhases(Rewriter& rewriter, const Draft& draft, int64_t row, int64_t column, int64_t count) {
  const auto& op = *draft.As<ir::TransposeConv>();
  const Filter& old = *op.filter;
  const Phase y = PhaseOf(op.window.y, row, row);
  const Phase x = PhaseOf(op.window.x, column, column + count - 1);
  Filter filter = UniformFilter(count * old.output_depth, y.taps, x.taps, old.input_depth, 0, {});
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    const int64_t source = o % old.output_depth;
    filter.biases[o] = old.biases[source];
    filter.scales[o] = old.scales[source];
    for (int64_t tap = 0; tap < y.taps * x.taps; ++tap) {
      const int64_t j = TransposedTap(op.window.y, row, y.first_input + tap / x.taps);
      const int64_t k = TransposedTap(op.window.x, column + o / old.output_depth, x.first_input + tap % x.taps);
      if (j < 0 || k < 0) continue;
      std::copy_n(&old.values[((source * old.height + j) * old.width + k) * old.input_depth], old.input_depth,
                  &filter.values[(o * y.taps * x.taps + tap) * old.input_depth]);
    }
  }
  Draft phase = draft;
  phase.op = ir::Conv{.window = {.y = {.taps = y.taps}, .x = {.taps = x.taps}},
                      .input_zero_point = op.input_zero_point,
                      .filter = Share(std::move(filter)),
                      .stage = op.stage};
  phase.type.shape[3] *= count;
  const Dims& out = draft.type.shape;
  const int64_t rows = CeilDiv(out[1] - row, op.window.y.stride);
  const int64_t columns = CeilDiv(out[2] - column, op.window.x.stride);
  phase = Narrowed(rewriter, std::move(phase), kRows, y.first_input, 1, rows);
  phase = Narrowed(rewriter, std::move(phase), kColumns, x.first_input, 1, columns);
  return rewriter.AddReshape(rewriter.Add(std::move(phase)), {out[0], rows, columns * count, out[3]});
}

}  // namespace

Replacement LegalizeConv(Rewriter& rewriter, const Draft& draft) {
  constexpr Rule kSteps[] = {TidyWindow,    LegalizeConvInput, SplitGroups,          SplitDilation, LegalizeConvStride,
                             DetachPadding, SplitKernel,       LegalizeLongConvSums, CheckBiases,   MergeBatches};
  return draft.As<ir::Conv>() ? rewriter.Try(kSteps, draft) : kKeep;
}

Replacement FoldPixelList(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Conv>() || draft.type.shape.size() != 2) return kKeep;
  // The reshape that made the list would only mislead the rules that look at views.
  const bool listed =
      rewriter.Producer<ir::Reshape>(draft.x()) && rewriter.NodeOf(draft.x()).source_op == rewriter.source_op();
  const Dims list = rewriter.shape(draft.x());
  const ValueId image =
      rewriter.AddReshape(listed ? rewriter.OperandOf(draft.x()) : draft.x(), RowsAsImage(list[0], list[1]));
  return rewriter.AddReshape(rewriter.AddConv(image, ConvAt(draft), draft.type.element), draft.type.shape);
}

// By phases on every NPU, since upscaling by zeros would multiply mostly zeros.
Replacement ExpandTransposeConv(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::TransposeConv>();
  if (op == nullptr) return kKeep;
  const int64_t row_phases = std::min(op->window.y.stride, draft.type.shape[1]);
  const int64_t column_phases = std::min(op->window.x.stride, draft.type.shape[2]);
  MARKEB_RETURN_IF_ERROR(CheckPieces(row_phases * column_phases, "a transposed convolution with such strides"));
  MARKEB_RETURN_IF_ERROR(CheckPieces(op->window.y.dilation * op->window.x.dilation, "so large a dilation"));
  const WindowAxis& across = op->window.x;
  const bool merges = draft.type.shape[2] % across.stride == 0 && across.stride <= 2 * across.taps;
  const int64_t merged = merges ? column_phases : 1;
  std::vector<ValueId> rows;
  for (int64_t row = 0; row < row_phases; ++row) {
    std::vector<ValueId> columns;
    for (int64_t column = 0; column < column_phases; column += merged) {
      columns.push_back(AddPhases(rewriter, draft, row, column, merged));
    }
    rows.push_back(Interleave(rewriter, std::move(columns), kColumns));
  }
  return Interleave(rewriter, std::move(rows), kRows);
}

}  // namespace markeb::passes
