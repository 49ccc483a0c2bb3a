// Data that repeats one value need not exist: a window pads, and an elementwise operator broadcasts.
#include "passes/channel_selection.h"
#include "passes/idioms.h"
#include "passes/legalize/windows.h"
#include "passes/optimize/rules.h"

namespace markeb::passes {
namespace {

// Whether the hardware's padding means the same to `draft` as elements of `fill` around `x`.
bool PaddingMeans(Rewriter& rewriter, const Draft& draft, ValueId x, int64_t fill) {
  const auto* pool = draft.As<ir::Pool>();
  if (pool == nullptr) return fill == InputZeroPoint(draft.op) && TakesZeroPoint(rewriter, rewriter.element(x), fill);
  return pool->function == Function::kMaxPool && fill <= rewriter.RangeOf(x).min;
}

// A sum counts the fill, which a depthwise convolution can take for its zero point and give back in its bias.
Replacement SumWithFill(Rewriter& rewriter, const Draft& draft, int64_t fill) {
  const Function function = draft.As<ir::Pool>()->function;
  const DataType input = rewriter.element(draft.x());
  const Window& window = WindowOf(draft);
  if ((function != Function::kSumPool && function != Function::kAveragePool) || IsPadded(window) ||
      !CanConvolve(input) || !TakesZeroPoint(rewriter, input, fill) || std::max(window.y.taps, window.x.taps) > 8) {
    return kKeep;
  }
  const std::optional<Draft> sum = function == Function::kSumPool ? draft : AverageAsSum(rewriter, draft);
  if (!sum) return kKeep;
  const int64_t bias = (fill - InputZeroPoint(draft.op)) * window.y.taps * window.x.taps;
  return FoldPad(rewriter, SumAsConv(rewriter, *sum, static_cast<int32_t>(fill), bias));
}

}  // namespace

Replacement FoldPad(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Conv>() && !draft.As<ir::Pool>()) return kKeep;
  const auto* pad = rewriter.Producer<ir::Pad>(draft.x());
  if (pad == nullptr || WindowOf(draft).upscale != Upscale::kNone) return kKeep;
  const ValueId x = rewriter.OperandOf(draft.x());
  if (!PaddingMeans(rewriter, draft, x, pad->fill))
    return draft.As<ir::Pool>() ? SumWithFill(rewriter, draft, pad->fill) : kKeep;

  ir::Pad rest = *pad;
  Draft folded = draft;
  for (size_t axis : {kRows, kColumns}) {
    WindowAxis& window = AxisOf(folded, axis);
    const int64_t most = std::min(MaxPadding(rewriter, draft), window.Extent() - 1);
    if (window.pad_before + rest.before[axis] <= most) window.pad_before += std::exchange(rest.before[axis], 0);
    if (window.pad_after + rest.after[axis] <= most) window.pad_after += std::exchange(rest.after[axis], 0);
  }
  const bool whole = rest.before == Dims(4, 0) && rest.after == Dims(4, 0);
  if (WindowOf(folded) == WindowOf(draft) || (!whole && rewriter.Readers(draft.x()) > 1)) return kKeep;
  folded.operands[0] = rewriter.AddPad(x, rest.before, rest.after, rest.fill);
  return rewriter.Add(std::move(folded));
}

Replacement SplitAtChannelPad(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Elementwise>() || draft.operands.size() != 2 || draft.type.shape.empty()) return kKeep;
  const size_t side = rewriter.Producer<ir::Pad>(draft.x()) ? 0 : 1;
  const ValueId padded = draft.operands[side];
  const ValueId other = draft.operands[1 - side];
  if (!rewriter.Producer<ir::Pad>(padded) || rewriter.Readers(padded) != 1 ||
      rewriter.type(other) != rewriter.type(padded)) {
    return kKeep;
  }
  const ir::Pad pad = *rewriter.Producer<ir::Pad>(padded);
  const ValueId x = rewriter.OperandOf(padded);
  const Dims shape = rewriter.shape(x);
  const size_t last = shape.size() - 1;
  if (!std::equal(shape.begin(), shape.end() - 1, draft.type.shape.begin())) return kKeep;

  std::vector<ValueId> pieces;
  int64_t begin = 0;
  const ValueId fill = ScalarLike(rewriter, x, pad.fill);
  for (const auto& [operand, count] : {std::pair(fill, pad.before[last]), {x, shape[last]}, {fill, pad.after[last]}}) {
    if (count == 0) continue;
    Draft piece = draft;
    piece.operands[side] = operand;
    piece.operands[1 - side] = rewriter.AddAxisSlice(other, last, begin, count);
    piece.type.shape[last] = count;
    pieces.push_back(rewriter.Add(std::move(piece)));
    begin += count;
  }
  return rewriter.AddConcat(std::move(pieces), last);
}

Replacement ShrinkOperands(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Elementwise>() || draft.operands.size() != 2) return kKeep;
  for (size_t side : {0, 1}) {
    const ValueId x = draft.operands[side];
    if (rewriter.graph().type(draft.operands[1 - side]).shape != draft.type.shape) continue;
    const std::optional<int64_t> uniform = UniformValue(rewriter, x);
    if (!rewriter.Producer<ir::Broadcast>(x) && !(uniform && rewriter.graph().type(x).Elements() > 1)) continue;
    Draft shrunk = draft;
    shrunk.operands[side] = uniform ? ScalarLike(rewriter, x, *uniform) : rewriter.OperandOf(x);
    return rewriter.Add(std::move(shrunk));
  }
  return kKeep;
}

}  // namespace markeb::passes
