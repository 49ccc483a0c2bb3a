#include "passes/legalize/windows.h"

#include "passes/idioms.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxPoolPadding = 127;

int64_t Reach(const WindowAxis& axis, int64_t outputs) { return (outputs - 1) * axis.stride + axis.Extent(); }

// The taps that meet the input for some output.
Range UsefulTaps(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  return {std::max<int64_t>(0, CeilDiv(axis.pad_before - (outputs - 1) * axis.stride, axis.dilation)),
          std::min(axis.taps, FloorDiv(inputs - 1 + axis.pad_before, axis.dilation) + 1)};
}

}  // namespace

const Window& WindowOf(const Draft& draft) {
  const auto* conv = draft.As<ir::Conv>();
  return conv ? conv->window : draft.As<ir::Pool>()->window;
}

const WindowAxis& AxisOf(const Draft& draft, size_t axis) {
  return axis == kRows ? WindowOf(draft).y : WindowOf(draft).x;
}

WindowAxis& AxisOf(Draft& draft, size_t axis) { return const_cast<WindowAxis&>(AxisOf(std::as_const(draft), axis)); }

int64_t MaxPadding(const Rewriter& rewriter, const Draft& draft) {
  const auto* pool = draft.As<ir::Pool>();
  if (pool == nullptr) return rewriter.has().max_conv_padding;
  return pool->function == Function::kAveragePool ? rewriter.has().max_average_padding : kMaxPoolPadding;
}

Draft Narrowed(Rewriter& rewriter, Draft draft, size_t axis, int64_t first, int64_t step, int64_t outputs) {
  WindowAxis& window = AxisOf(draft, axis);
  const int64_t reach = Reach(window, outputs);
  const int64_t inputs = rewriter.shape(draft.x())[axis];
  Range real{std::max<int64_t>(0, CeilDiv(-first, step)), std::min(reach, FloorDiv(inputs - 1 - first, step) + 1)};
  if (real.empty()) {
    real = {0, 1};
    draft.operands[0] = FilledLike(rewriter, rewriter.AddAxisSlice(draft.x(), axis, 0, 1), InputZeroPoint(draft.op));
  } else {
    draft.operands[0] = rewriter.AddAxisSlice(draft.x(), axis, first + real.begin * step, real.size(), step);
  }
  window.pad_before = real.begin;
  window.pad_after = reach - real.end;
  draft.type.shape[axis] = outputs;
  return draft;
}

Draft OutputRange(Rewriter& rewriter, const Draft& draft, size_t axis, int64_t first, int64_t count) {
  const WindowAxis& window = AxisOf(draft, axis);
  return Narrowed(rewriter, draft, axis, first * window.stride - window.pad_before, 1, count);
}

void RemapTaps(Draft& draft, size_t axis, int64_t taps, const std::function<int64_t(int64_t)>& source) {
  const int64_t old_taps = std::exchange(AxisOf(draft, axis).taps, taps);
  auto* conv = std::get_if<ir::Conv>(&draft.op);
  if (conv == nullptr) return;
  const Filter& old = *conv->filter;
  Filter filter = Blanked(old, conv->window.y.taps, conv->window.x.taps, old.input_depth);
  const int64_t outer = old.output_depth * (axis == kRows ? 1 : old.height);
  const int64_t inner = old.input_depth * (axis == kRows ? old.width : 1);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t from = source(tap);
    for (int64_t i = 0; from >= 0 && from < old_taps && i < outer; ++i) {
      std::copy_n(&old.values[(i * old_taps + from) * inner], inner, &filter.values[(i * taps + tap) * inner]);
    }
  }
  conv->filter = Share(std::move(filter));
}

Replacement TidyWindow(Rewriter& rewriter, const Draft& draft) {
  const auto* pool = draft.As<ir::Pool>();
  const bool upscales = WindowOf(draft).upscale != Upscale::kNone;
  for (size_t axis : {kRows, kColumns}) {
    const int64_t inputs = rewriter.graph().type(draft.x()).shape[axis] * (upscales ? 2 : 1);
    const int64_t outputs = draft.type.shape[axis];
    WindowAxis window = AxisOf(draft, axis);
    if (outputs == 1) window.stride = 1;
    if (window.taps == 1) window.dilation = 1;
    window.pad_after = std::max<int64_t>(0, Reach(window, outputs) - window.pad_before - inputs);
    if (window != AxisOf(draft, axis)) {
      Draft tidy = draft;
      AxisOf(tidy, axis) = window;
      return rewriter.Add(std::move(tidy));
    }
    const Range useful = UsefulTaps(window, inputs, outputs);
    if (useful.empty() || useful.size() == window.taps || upscales ||
        (pool && pool->function == Function::kArgMaxPool)) {
      continue;
    }
    Draft cropped = draft;
    RemapTaps(cropped, axis, useful.size(), [&](int64_t tap) { return useful.begin + tap; });
    const int64_t first = useful.begin * window.dilation - window.pad_before;
    return rewriter.Add(Narrowed(rewriter, std::move(cropped), axis, first, 1, outputs));
  }
  return kKeep;
}

Replacement DetachUpscale(Rewriter& rewriter, const Draft& draft) {
  Draft plain = draft;
  ValueId& x = plain.operands[0];
  const Upscale upscale = std::exchange(const_cast<Window&>(WindowOf(plain)).upscale, Upscale::kNone);
  for (size_t axis : {kColumns, kRows}) {
    x = Interleave(rewriter, {x, upscale == Upscale::kNearest ? x : FilledLike(rewriter, x, InputZeroPoint(draft.op))},
                   axis);
  }
  return rewriter.Add(std::move(plain));
}

Replacement SplitStride(Rewriter& rewriter, const Draft& draft, size_t axis) {
  const WindowAxis& window = AxisOf(draft, axis);
  const int64_t outputs = draft.type.shape[axis];
  Draft finer = draft;
  if (window.taps == 1) {
    AxisOf(finer, axis).stride = 1;
    if (window.pad_before % window.stride == 0 || draft.As<ir::Conv>()) {
      return rewriter.Add(Narrowed(rewriter, std::move(finer), axis, -window.pad_before, window.stride, outputs));
    }
  }
  const int64_t stride = window.stride % 3 == 0 ? 3 : window.stride % 2 == 0 ? 2 : 1;
  const int64_t skip = window.stride / stride;
  // For each kept line, skipping wastes this many multiplications, of which a cycle does about 16.
  const int64_t taps = WindowOf(draft).y.taps * WindowOf(draft).x.taps;
  const Interval wasted = Interval{0, draft.type.Elements() / outputs} * taps * (skip - 1);
  if (wasted.max / 16 < kOperationCycles || outputs > kMaxPieces) {
    AxisOf(finer, axis).stride = stride;
    finer.type.shape[axis] = (outputs - 1) * skip + 1;
    return rewriter.AddAxisSlice(rewriter.Add(std::move(finer)), axis, 0, outputs, skip);
  }
  std::vector<ValueId> lines;
  for (int64_t line = 0; line < outputs; ++line)
    lines.push_back(rewriter.Add(OutputRange(rewriter, draft, axis, line, 1)));
  return rewriter.AddConcat(std::move(lines), axis);
}

Draft FoldIntoDepth(Rewriter& rewriter, const Draft& draft, size_t axis, int64_t factor) {
  const WindowAxis old = AxisOf(draft, axis);
  const int64_t lead = RoundUp(old.pad_before, factor) - old.pad_before;
  const int64_t taps = CeilDiv(lead + old.Extent(), factor);
  Draft folded = draft;
  RemapTaps(folded, axis, taps * factor,
            [&](int64_t tap) { return (tap - lead) % old.dilation == 0 ? (tap - lead) / old.dilation : -1; });
  WindowAxis& window = AxisOf(folded, axis);
  window = {.taps = taps, .stride = old.stride / factor, .pad_before = (old.pad_before + lead) / factor};

  ValueId x = draft.x();
  Dims shape = rewriter.shape(x);
  const int64_t reach = Reach(window, draft.type.shape[axis]) - window.pad_before;
  const int64_t size = std::clamp<int64_t>(reach, 1, CeilDiv(shape[axis], factor));
  window.pad_after = std::max<int64_t>(0, reach - size);
  Dims missing(4, 0);
  missing[axis] = std::max<int64_t>(0, size * factor - shape[axis]);
  x = rewriter.AddPad(x, Dims(4, 0), missing, InputZeroPoint(draft.op));
  x = rewriter.AddAxisSlice(x, axis, 0, size * factor);

  auto& conv = std::get<ir::Conv>(folded.op);
  Filter filter = *conv.filter;
  const int64_t depth = filter.input_depth;
  if (axis == kColumns) {
    folded.operands[0] = rewriter.AddReshape(x, {shape[0], shape[1], size, factor * depth});
  } else {
    std::vector<ValueId> phases;
    for (int64_t phase = 0; phase < factor; ++phase)
      phases.push_back(rewriter.AddAxisSlice(x, kRows, phase, size, factor));
    folded.operands[0] = rewriter.AddConcat(std::move(phases), 3);
    for (int64_t row = 0; row < filter.output_depth * filter.height; ++row) {
      for (int64_t column = 0; column < filter.width; ++column) {
        std::copy_n(&conv.filter->values[(row * filter.width + column) * depth], depth,
                    &filter.values[((row / factor * filter.width + column) * factor + row % factor) * depth]);
      }
    }
  }
  (axis == kRows ? filter.height : filter.width) = taps;
  filter.input_depth *= factor;
  conv.filter = Share(std::move(filter));
  return folded;
}

}  // namespace markeb::passes
