// Resizes, from a window's upscaling, from copies, or from one small convolution for each phase.
#include <numeric>

#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/windows.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxWeight = 255;
constexpr int64_t kMaxNumerator = 2048;  // Of the resize operation.

const ir::Resize& ResizeAt(const Draft& draft) { return *draft.As<ir::Resize>(); }
const ResizeAxis& RatioOf(const Draft& draft, size_t axis) {
  return axis == kRows ? ResizeAt(draft).y : ResizeAt(draft).x;
}
bool IsBilinear(const Draft& draft) { return ResizeAt(draft).function == Function::kResizeBilinear; }

Draft WithRatio(Draft draft, size_t axis, ResizeAxis ratio) {
  auto& op = std::get<ir::Resize>(draft.op);
  (axis == kRows ? op.y : op.x) = ratio;
  return draft;
}

// An output lies `fraction` numerators past input `before`, which may be outside the input.
struct Position {
  int64_t before;
  int64_t fraction;
};

Position PositionOf(const ResizeAxis& axis, int64_t output) {
  const int64_t position = output * axis.denominator + axis.offset;
  const int64_t before = FloorDiv(position, axis.numerator);
  return {before, position - before * axis.numerator};
}

int64_t PeriodOf(const ResizeAxis& axis) { return axis.numerator / std::gcd(axis.numerator, axis.denominator); }

// The input that each output takes: the one before it, plus what `advance` makes of its position.
Dims SourceIndices(const ResizeAxis& axis, int64_t inputs, int64_t outputs,
                   const std::function<bool(int64_t)>& advance) {
  Dims indices;
  for (int64_t output = 0; output < outputs; ++output) {
    const Position position = PositionOf(axis, output);
    indices.push_back(std::clamp<int64_t>(position.before + advance(position.fraction), 0, inputs - 1));
  }
  return indices;
}

// Along an axis with one sample, all outputs are equal.
Replacement BroadcastFlatAxis(Rewriter& rewriter, const Draft& draft) {
  for (size_t axis : {kRows, kColumns}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    const bool one_input = rewriter.shape(draft.x())[axis] == 1;
    const ResizeAxis once{ratio.numerator, ratio.numerator, one_input ? 0 : ratio.offset};
    const bool flat = one_input || ratio.denominator == 0 || draft.type.shape[axis] == 1;
    if (!flat || (draft.type.shape[axis] == 1 && ratio == once)) continue;
    const bool resizes = rewriter.has().resize && ratio.denominator > 0 && ratio.numerator <= kMaxNumerator;
    if (resizes && draft.type.shape[axis] > 1) continue;
    Draft line = WithRatio(draft, axis, once);
    line.type.shape[axis] = 1;
    return rewriter.AddBroadcast(rewriter.Add(std::move(line)), draft.type.shape);
  }
  return kKeep;
}

// A common factor of an axis's three numbers multiplies every bilinear weight, so the scale can take it.
Replacement ReduceRatios(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = ResizeAt(draft).stage;
  for (size_t axis : {kRows, kColumns}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    const int64_t factor = std::gcd(ratio.numerator, std::gcd(ratio.denominator, ratio.offset));
    if (factor == 1) continue;
    Scale scale = stage.scale;
    if (IsBilinear(draft)) {
      const bool may_shift = stage.rounding != Rounding::kDouble || scale.shift <= 31;
      const int twos = may_shift ? std::min(std::countr_zero(static_cast<uint64_t>(factor)), scale.shift) : 0;
      const int64_t multiplier = scale.multiplier * (factor >> twos);
      if (multiplier > MaxOf(kInt32) || (rewriter.has().resize && scale.multiplier == 1 && multiplier > 1)) continue;
      scale = {static_cast<uint32_t>(multiplier), scale.shift - twos};
    }
    const ResizeAxis reduced{ratio.numerator / factor, ratio.denominator / factor, ratio.offset / factor};
    return rewriter.Add(Rescaled(WithRatio(draft, axis, reduced), scale, stage.rounding));
  }
  return kKeep;
}

bool FitsOneOperation(const Rewriter& rewriter, const Draft& draft) {
  for (size_t axis : {kRows, kColumns}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    const int64_t inputs = rewriter.shape(draft.x())[axis];
    if (ratio.numerator > kMaxNumerator || ratio.denominator >= 16 * ratio.numerator || ratio.denominator == 0 ||
        !Interval{-ratio.numerator, ratio.numerator - 1}.Contains(ratio.offset) ||
        PositionOf(ratio, draft.type.shape[axis] - 1).before >= inputs ||
        std::max(inputs, draft.type.shape[axis]) > target::kMaxAxis) {
      return false;
    }
  }
  return true;
}

Replacement ExpandNearest(Rewriter& rewriter, const Draft& draft) {
  Dims indices[3];
  for (size_t axis : {kRows, kColumns}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    indices[axis] = SourceIndices(ratio, rewriter.shape(draft.x())[axis], draft.type.shape[axis],
                                  [&](int64_t fraction) { return 2 * fraction >= ratio.numerator; });
  }
  // While the outputs come in equal pairs along both axes, upscaling makes the pairs.
  const auto is_paired = [](const Dims& list) {
    for (size_t i = 1; i < list.size(); i += 2) {
      if (list[i] != list[i - 1]) return false;
    }
    return list.size() > 1;
  };
  std::vector<Dims> doublings;
  while (rewriter.has().upscaling && is_paired(indices[kRows]) && is_paired(indices[kColumns])) {
    doublings.push_back(draft.type.shape);
    for (size_t axis : {kRows, kColumns}) {
      Dims& list = indices[axis];
      doublings.back()[axis] = static_cast<int64_t>(list.size());
      for (size_t i = 0; i < list.size(); i += 2) list[i / 2] = list[i];
      list.resize((list.size() + 1) / 2);
    }
  }
  const DataType element = draft.type.element;
  ValueId x = draft.x();
  if (SizeOf(element) <= 2) x = rewriter.AddConvert(x, {.stage = ResizeAt(draft).stage}, element);
  for (size_t axis : {kColumns, kRows}) {
    MARKEB_ASSIGN_OR_RETURN(x, Take(rewriter, x, axis, indices[axis]));
  }
  for (auto shape = doublings.rbegin(); shape != doublings.rend(); ++shape) {
    x = rewriter.Add(ir::Pool{Function::kSumPool, {.upscale = Upscale::kNearest}}, {x}, {rewriter.element(x), *shape});
  }
  return SizeOf(element) <= 2 ? x : rewriter.AddConvert(x, {.stage = ResizeAt(draft).stage}, element);
}

// A 2x2 box over repeated pixels is linear interpolation, and the padding holds the last pixel.
Replacement DoubleByAverage(Rewriter& rewriter, const Draft& draft) {
  const ir::Resize& op = ResizeAt(draft);
  const Dims in = rewriter.shape(draft.x());
  const Dims& out = draft.type.shape;
  if (!rewriter.has().upscaling || op.y != ResizeAxis{2, 1, 0} || op.x != op.y || op.stage.scale != Scale{1, 2} ||
      op.stage.rounding != Rounding::kSymmetric || out[1] > 2 * in[1] || out[2] > 2 * in[2]) {
    return kKeep;
  }
  const WindowAxis box{.taps = 2, .pad_after = 1};
  const ir::Pool pool{.function = Function::kAveragePool, .window = {box, box, Upscale::kNearest}, .stage = op.stage};
  return rewriter.Add(Rescaled({pool, draft.operands, draft.type}, {}, Rounding::kNatural));
}

// The outputs of one phase of each axis share their four weights. `first` is the input that x starts at.
ValueId AddResizePhase(Rewriter& rewriter, const Draft& draft, ValueId x, const Dims& first, const Dims& phase) {
  const OutputStage& stage = ResizeAt(draft).stage;
  Draft part{ir::Conv{.depthwise = true, .stage = stage}, {x}, draft.type};
  Dims weights[3];
  for (size_t axis : {kRows, kColumns}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    const Position position = PositionOf(ratio, phase[axis]);
    weights[axis] = {ratio.numerator - position.fraction};
    if (position.fraction > 0) weights[axis].push_back(position.fraction);
    AxisOf(part, axis) = {static_cast<int64_t>(weights[axis].size()),
                          PeriodOf(ratio) * ratio.denominator / ratio.numerator};
    part = Narrowed(rewriter, std::move(part), axis, position.before - first[axis], 1,
                    CeilDiv(draft.type.shape[axis] - phase[axis], PeriodOf(ratio)));
  }
  const auto height = static_cast<int64_t>(weights[kRows].size());
  const auto width = static_cast<int64_t>(weights[kColumns].size());
  Filter filter = UniformFilter(draft.type.shape[3], height, width, 1, 0, stage.scale);
  for (size_t i = 0; i < filter.values.size(); ++i) {
    filter.values[i] = static_cast<int16_t>(weights[kRows][i / width % height] * weights[kColumns][i % width]);
  }
  auto& conv = std::get<ir::Conv>(part.op);
  conv.filter = Share(std::move(filter));
  conv.stage.scale = {};
  return rewriter.Add(std::move(part));
}

Replacement ExpandByPhases(Rewriter& rewriter, const Draft& draft) {
  ValueId x = draft.x();
  Dims first(3, 0);
  Dims phases(3, 1);
  for (size_t axis : {kColumns, kRows}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    const int64_t outputs = draft.type.shape[axis];
    const Position last = PositionOf(ratio, outputs - 1);
    first[axis] = PositionOf(ratio, 0).before;
    phases[axis] = std::min(PeriodOf(ratio), outputs);
    const int64_t count = std::max(last.before + (last.fraction > 0), first[axis]) - first[axis] + 1;
    MARKEB_RETURN_IF_ERROR(CheckPieces(count / 1024, "so long a resize"));
    const Dims edged =
        SourceIndices({1, 1, first[axis]}, rewriter.shape(x)[axis], count, [](int64_t) { return false; });
    MARKEB_ASSIGN_OR_RETURN(x, Take(rewriter, x, axis, edged));
  }
  std::vector<ValueId> rows;
  for (int64_t row = 0; row < phases[kRows]; ++row) {
    std::vector<ValueId> columns;
    for (int64_t column = 0; column < phases[kColumns]; ++column) {
      columns.push_back(AddResizePhase(rewriter, draft, x, first, {0, row, column}));
    }
    rows.push_back(Interleave(rewriter, std::move(columns), kColumns));
  }
  return Interleave(rewriter, std::move(rows), kRows);
}

// For weights that no convolution holds: both neighbours are picked out and multiplied by a vector of weights.
Replacement ExpandByProducts(Rewriter& rewriter, const Draft& draft) {
  const ir::Resize& op = ResizeAt(draft);
  const int64_t largest = (rewriter.RangeOf(draft.x()) * (op.y.numerator * op.x.numerator)).Magnitude();
  if (largest > MaxOf(kInt32)) {
    return Unsupported(
        "with steps of 1/%d and 1/%d the resize's sums reach %d, beyond int32; resize by a simpler ratio",
        op.y.numerator, op.x.numerator, largest);
  }
  ValueId x = Cast(rewriter, draft.x(), op.x.numerator <= MaxOf(kInt16) ? kInt16 : kInt32);
  for (size_t axis : {kColumns, kRows}) {
    const ResizeAxis& ratio = RatioOf(draft, axis);
    ir::Type weights_type{rewriter.element(x), Dims(4, 1)};
    const int64_t outputs = weights_type.shape[axis] = draft.type.shape[axis];
    ValueId terms[2];
    for (bool second : {false, true}) {
      Dims weights;
      for (int64_t output = 0; output < outputs; ++output) {
        const int64_t fraction = PositionOf(ratio, output).fraction;
        weights.push_back(second ? fraction : ratio.numerator - fraction);
      }
      const Dims indices = SourceIndices(ratio, rewriter.shape(x)[axis], outputs, [&](int64_t) { return second; });
      MARKEB_ASSIGN_OR_RETURN(const ValueId samples, Take(rewriter, x, axis, indices));
      terms[second] = AddPlain(rewriter, Function::kMul, samples, rewriter.AddIntegers(weights_type, weights), kInt32);
    }
    x = AddPlain(rewriter, Function::kAdd, terms[0], terms[1], kInt32);
  }
  return rewriter.AddConvert(x, {.stage = op.stage}, draft.type.element);
}

Replacement ExpandBilinear(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kMaxPhasesAtOnce = 16;
  const ir::Resize& op = ResizeAt(draft);
  const bool one_pass = op.y.numerator * op.x.numerator <= kMaxWeight;
  const bool two_passes = std::max(op.y.numerator, op.x.numerator) <= kMaxWeight &&
                          (rewriter.RangeOf(draft.x()) * op.x.numerator).Fits(kInt16);
  const int64_t rows = PeriodOf(op.y);
  const int64_t columns = PeriodOf(op.x);
  if (one_pass && (!two_passes || rows * columns <= kMaxPhasesAtOnce || std::min(rows, columns) == 1)) {
    return ExpandByPhases(rewriter, draft);
  }
  if (!two_passes) return ExpandByProducts(rewriter, draft);
  Draft across = Restaged(WithRatio(draft, kRows, {}), {}, kInt16);
  across.type.shape[kRows] = rewriter.shape(draft.x())[kRows];
  Draft down = WithRatio(draft, kColumns, {});
  down.operands[0] = rewriter.Add(std::move(across));
  return rewriter.Add(std::move(down));
}

}  // namespace

Replacement LegalizeResize(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Resize>()) return kKeep;
  if (rewriter.element(draft.x()) == kUint16) return Unsupported("a resize reads u8, i8 or i16, not u16");
  MARKEB_RETURN_IF_ERROR(CheckPieces(std::max(draft.type.shape[1], draft.type.shape[2]) / 1024, "so long a resize"));
  constexpr Rule kSimplifications[] = {BroadcastFlatAxis, ReduceRatios};
  if (Replacement simpler = rewriter.Try(kSimplifications, draft); !simpler.ok() || simpler->valid()) return simpler;
  // The operation's input cannot wrap, so a cascade keeps it whole. The expansions need only a ring.
  const auto spares_input = [&] { return rewriter.PrefersLean(rewriter.type(draft.x()).SizeBytes()); };
  if (rewriter.has().resize && FitsOneOperation(rewriter, draft) && !spares_input()) {
    // The result is shifted by 16 more than the stage says, and never multiplied.
    const Scale scale = ResizeAt(draft).stage.scale;
    const bool shifts = scale.multiplier == 1 && scale.shift <= 47 &&
                        (ResizeAt(draft).stage.rounding != Rounding::kDouble || scale.shift <= 15);
    return shifts ? kKeep : DetachStage(rewriter, draft);
  }
  if (!IsBilinear(draft)) return ExpandNearest(rewriter, draft);
  constexpr Rule kExpansions[] = {DoubleByAverage, ExpandBilinear};
  return rewriter.Try(kExpansions, draft);
}

}  // namespace markeb::passes
