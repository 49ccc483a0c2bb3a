#include "passes/ranges.h"

#include "passes/queries.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxScannedBytes = 1 << 16;

Interval Scaled(Interval range, Scale scale, Rounding rounding) {
  return {Rescale(range.min, scale, rounding), Rescale(range.max, scale, rounding)};
}

Interval OperandRange(Interval stored, const InputStage& stage) {
  return Scaled((stored - stage.zero_point) * (int64_t{1} << stage.left_shift), stage.scale, Rounding::kDouble);
}

Interval ElementwiseRange(const ir::Elementwise& op, Interval a, Interval b, DataType input) {
  const Interval shifts = b.Within({0, 31}) ? b : Interval{0, 31};
  switch (op.function) {
    case Function::kAdd:
      return a + b;
    case Function::kSub:
      return a - b;
    case Function::kMul:
      return a * b;
    case Function::kDiv:
      return {-a.Magnitude(), a.Magnitude()};
    case Function::kMin:
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Function::kMax:
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case Function::kShiftLeft:
      return a * Interval{int64_t{1} << shifts.min, int64_t{1} << shifts.max};
    case Function::kShiftRight:
      return Scaled(a, {1, static_cast<int32_t>(shifts.min)}, op.stage.rounding)
          .Joined(Scaled(a, {1, static_cast<int32_t>(shifts.max)}, op.stage.rounding));
    case Function::kLogicalShiftRight:
      if (a.min < 0 && shifts.min == 0 && input == kInt32) return Interval::Of(kInt32);
      return {0, (a.min >= 0 ? a.max : (int64_t{1} << (8 * SizeOf(input))) - 1) >> shifts.min};
    case Function::kAbs:
      return {0, a.Magnitude()};
    case Function::kCountLeadingZeros:
      return {0, 32};
    case Function::kNot:
      return Interval{-1, -1} - a;
    default:
      break;
  }
  if (IsComparison(op.function)) return {-1, 0};
  if (op.function == Function::kAnd && b.min >= 0) return {0, b.max};
  const Interval both = a.Joined(b);
  const int64_t top = (int64_t{1} << std::bit_width(static_cast<uint64_t>(std::max(both.max, ~both.min)))) - 1;
  return {both.min >= 0 ? 0 : ~top, top};
}

// Padding reads as 0, so `input` includes it.
Interval ChannelRange(const Filter& filter, int64_t channel, Interval input) {
  const int64_t count = filter.height * filter.width * filter.input_depth;
  int64_t total = 0;
  int64_t positive = 0;
  for (const int16_t weight : std::span(filter.values).subspan(channel * count, count)) {
    total += weight;
    positive += std::max<int16_t>(weight, 0);
  }
  const int64_t negative = total - positive;
  return input * positive + input * negative + filter.biases[channel];
}

Interval WindowRange(Function function, Interval input, int64_t count, bool with_zeros) {
  if (function == Function::kArgMaxPool) return {0, count - 1};
  if (with_zeros) input = input.Joined({0, 0});
  return function == Function::kSumPool || function == Function::kDepthSum ? input * count : input;
}

// Of a node's first and last operand.
struct OperandRanges {
  Interval first;
  Interval last;
};

OperandRanges RangesOf(Rewriter& rewriter, const std::vector<ValueId>& operands) {
  return {rewriter.RangeOf(operands.front()), rewriter.RangeOf(operands.back())};
}

// With `scaled`, after the stage's scale.
Interval Accumulate(const ir::Op& op, const ir::Type& input, const ir::Type& type, const OperandRanges& operands,
                    bool scaled) {
  const OutputStage& stage = *ir::StageOf(op);
  const auto& [first, last] = operands;
  Interval range = first - InputZeroPoint(op);
  if (const Filter* filter = FilterOf(op)) {
    Interval all;
    for (int64_t o = 0; o < filter->output_depth; ++o) {
      Interval channel = ChannelRange(*filter, o, range.Joined({0, 0}));
      if (scaled) channel = Scaled(channel, filter->scales[o], stage.rounding);
      all = o == 0 ? channel : all.Joined(channel);
    }
    return all;
  }
  if (const auto* pool = std::get_if<ir::Pool>(&op)) {
    const Window& window = pool->window;
    const int64_t count = pool->function == Function::kDepthSum ? input.shape[3] : window.y.taps * window.x.taps;
    range = WindowRange(pool->function, range, count, IsPadded(window) || window.upscale == Upscale::kZeros);
  } else if (const auto* reduce = std::get_if<ir::Reduce>(&op)) {
    range = WindowRange(reduce->function, range, input.Elements() / type.Elements(), false);
  } else if (const auto* pair = std::get_if<ir::Elementwise>(&op)) {
    range = ElementwiseRange(*pair, OperandRange(first, pair->lhs), OperandRange(last, pair->rhs), input.element);
  } else if (const auto* product = std::get_if<ir::MatMul>(&op)) {
    const Interval factors = product->sign_magnitude ? Interval{-127, 127} : last - product->rhs_zero_point;
    range = (first - product->lhs_zero_point) * factors * input.shape[2];
  } else if (const auto* resize = std::get_if<ir::Resize>(&op);
             resize && resize->function != Function::kResizeNearest) {
    range = range * (resize->y.numerator * resize->x.numerator);
  }
  return scaled ? Scaled(range, stage.scale, stage.rounding) : range;
}

Interval StagedRange(const ir::Op& op, const ir::Type& input, const ir::Type& type, const OperandRanges& operands) {
  const OutputStage& stage = *ir::StageOf(op);
  if (!stage.table.empty()) {
    const auto [min, max] = std::minmax_element(stage.table.begin(), stage.table.end());
    return Interval{*min, *max} * (stage.lookup == Lookup::kInt16ToInt32 ? 128 : 1);
  }
  const Interval clamp = stage.wrap ? Interval::Of(type.element) : ClampOf(stage, type.element);
  // Summing the weights takes time, and a narrow result fills its range anyway.
  if (stage.lookup != Lookup::kNone || (FilterOf(op) && SizeOf(type.element) < 4)) return clamp;
  const Interval range = Accumulate(op, input, type, operands, true) + stage.zero_point;
  // The NPUs differ in what they make of a result that overflows int32.
  const bool may_wrap = stage.wrap || clamp == Interval::Of(DataType::kInt32);
  return may_wrap && !range.Within(clamp) ? clamp : range.Clamped(clamp);
}

}  // namespace

Interval ResultRange(Rewriter& rewriter, const ir::Op& op, const std::vector<ValueId>& operands, const ir::Type& type) {
  if (ir::StageOf(op) != nullptr) {
    return StagedRange(op, rewriter.graph().type(operands[0]), type, RangesOf(rewriter, operands));
  }
  const auto* constant = std::get_if<ir::Constant>(&op);
  if (constant != nullptr && type.SizeBytes() > 0 && type.SizeBytes() <= kMaxScannedBytes) {
    const Dims elements = ir::ElementsOf(*constant, type.element);
    const auto [min, max] = std::minmax_element(elements.begin(), elements.end());
    return {*min, *max};
  }
  if (const auto* pad = std::get_if<ir::Pad>(&op)) return rewriter.RangeOf(operands[0]).Joined({pad->fill, pad->fill});
  if (!IsRearrangement(op)) return Interval::Of(type.element);
  Interval range = rewriter.RangeOf(operands[0]);
  for (ValueId piece : operands) range = range.Joined(rewriter.RangeOf(piece));
  return range;
}

Interval RangeGiven(const Rewriter& rewriter, ValueId x, Interval first, Interval last) {
  const ir::Node& node = rewriter.NodeOf(x);
  return StagedRange(node.op, rewriter.graph().type(node.operands[0]), rewriter.graph().type(x), {first, last});
}

Interval AccumulatorRange(Rewriter& rewriter, const Draft& draft) {
  return Accumulate(draft.op, rewriter.graph().type(draft.x()), draft.type, RangesOf(rewriter, draft.operands), false);
}

Interval RunningSumRange(Rewriter& rewriter, const Draft& draft) {
  const Filter& filter = *FilterOf(draft.op);
  const Interval input = (rewriter.RangeOf(draft.x()) - InputZeroPoint(draft.op)).Joined({0, 0});
  Interval all;
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    const Interval biased = ChannelRange(filter, o, input);
    all = all.Joined(biased).Joined(biased - filter.biases[o]);
  }
  return all;
}

Interval UnclampedRange(Rewriter& rewriter, const Draft& draft) {
  return Accumulate(draft.op, rewriter.graph().type(draft.x()), draft.type, RangesOf(rewriter, draft.operands), true) +
         ir::StageOf(draft.op)->zero_point;
}

Interval ClampOf(const OutputStage& stage, DataType output) {
  return Interval{stage.min, stage.max}.Clamped(Interval::Of(ClampType(stage.lookup, output)));
}

}  // namespace markeb::passes
