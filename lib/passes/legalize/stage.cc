// Output stages: what the NPU cannot do to an accumulator in the same operation moves to later ones.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

constexpr int32_t kMaxShift = 63;

const OutputStage& StageAt(const Draft& draft) { return *ir::StageOf(draft.op); }

OutputStage Unclamped(OutputStage stage) {
  stage.min = OutputStage{}.min;
  stage.max = OutputStage{}.max;
  stage.wrap = false;
  return stage;
}

OutputStage WithoutLookup(OutputStage stage) {
  stage.lookup = Lookup::kNone;
  stage.table.clear();
  return stage;
}

ValueId LookUp(Rewriter& rewriter, ValueId x, Scale scale, std::vector<int32_t> samples) {
  return rewriter.AddConvert(x, {.stage = {.scale = scale, .lookup = Lookup::kInt16, .table = std::move(samples)}},
                             kInt16);
}

// 128 * sample[i] + (sample[i + 1] - sample[i]) * fraction, from look-ups that land exactly on a sample.
ValueId InterpolateToInt32(Rewriter& rewriter, ValueId x, const std::vector<int32_t>& samples) {
  const ValueId index = rewriter.AddConvert(x, {.input_zero_point = 64, .stage = {.scale = {1, 7}}}, kInt16);
  const ValueId fraction = rewriter.AddBinary(x, index, {.function = Function::kSub, .rhs = {.left_shift = 7}}, kInt16);
  std::vector<int32_t> next(samples.begin() + 1, samples.end());
  next.push_back(next.back());
  const ValueId base = LookUp(rewriter, index, {128, 0}, samples);
  const ValueId slope = AddPlain(rewriter, Function::kSub, LookUp(rewriter, index, {128, 0}, next), base, kInt16);
  const ValueId rise = AddPlain(rewriter, Function::kMul, slope, fraction, kInt32);
  return AddPlain(rewriter, Function::kAdd, rewriter.AddConvert(base, {.stage = {.scale = {128, 0}}}, kInt32), rise,
                  kInt32);
}

bool IsSteep(std::span<const int32_t> samples) {
  return std::ranges::adjacent_find(
             samples, [](int32_t a, int32_t b) { return !Interval::Of(kInt16).Contains(b - a); }) != samples.end();
}

// The NPU holds each step in 16 bits. Often no index reaches a larger one, as at the pole of a softmax's reciprocal.
// Otherwise the table is the sum of its two halves.
ValueId FlattenTable(Rewriter& rewriter, const Draft& draft) {
  OutputStage stage = StageAt(draft);
  const Interval reached = UnclampedRange(rewriter, draft).Clamped(ClampOf(stage, draft.type.element));
  std::vector<int32_t>& samples = stage.table;
  const auto first = samples.begin() + 256 + (reached.min >> 7);
  const auto last = samples.begin() + 256 + ((reached.max + 127) >> 7);
  std::fill(samples.begin(), first, *first);
  std::fill(last, samples.end(), *last);
  if (!IsSteep(samples)) return rewriter.Add(Restaged(draft, std::move(stage), draft.type.element));

  OutputStage halves[] = {{.lookup = Lookup::kInt16ToInt32}, {.lookup = Lookup::kInt16ToInt32}};
  for (const int32_t sample : samples) {
    halves[0].table.push_back(sample >> 1);
    halves[1].table.push_back(sample - (sample >> 1));
  }
  const ValueId indices = rewriter.Add(Restaged(draft, WithoutLookup(stage), kInt16));
  const ValueId one = rewriter.AddConvert(indices, {.stage = halves[0]}, kInt32);
  const ValueId other = rewriter.AddConvert(indices, {.stage = halves[1]}, kInt32);
  return AddPlain(rewriter, Function::kAdd, one, other, draft.type.element,
                  {.scale = {1, stage.lookup == Lookup::kInt16 ? 7 : 0}});
}

Replacement LegalizeTable(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  if (stage.table.empty()) return kKeep;
  const DataType element = draft.type.element;
  const DataType index = ClampType(stage.lookup, element);
  if (index == kInt16 && IsSteep(stage.table)) return FlattenTable(rewriter, draft);
  // An 8-bit table's entries can include any clamp.
  const bool plain = element == kInt16 && ClampOf(stage, element) == Interval::Of(kInt16);
  if (index != kInt16 || plain || rewriter.has().general_int16_tables) return kKeep;
  const ValueId indices = rewriter.Add(Restaged(draft, WithoutLookup(stage), kInt16));
  return element == kInt16 ? LookUp(rewriter, indices, {}, stage.table)
                           : InterpolateToInt32(rewriter, indices, stage.table);
}

// Where tanh and sigmoid need 16-bit input, their 18-bit argument arrives as a sum of two parts.
Replacement SplitCurveArgument(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  if (stage.lookup < Lookup::kTanh || SizeOf(rewriter.element(draft.x())) == 2) return kKeep;
  const ValueId argument = rewriter.Add(Restaged(draft, {stage.scale, stage.rounding}, kInt32));
  const ValueId high = rewriter.AddConvert(argument, {.stage = {.scale = {1, 2}}}, kInt16);
  const ValueId rounded = rewriter.AddConvert(high, {.stage = {.scale = {4, 0}}}, kInt32);
  const ValueId low = AddPlain(rewriter, Function::kSub, argument, rounded, kInt16, {.min = -2, .max = 2});
  ir::Elementwise sum{.lhs = {.left_shift = 2}, .stage = {.min = stage.min, .max = stage.max, .lookup = stage.lookup}};
  return rewriter.AddBinary(high, low, std::move(sum), kInt16);
}

Replacement LegalizeWrap(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  if (!stage.wrap) return kKeep;
  const DataType element = draft.type.element;
  const DataType input = rewriter.element(draft.x());
  const bool only_cuts = draft.As<ir::Convert>() && IsUnit(stage.scale) &&
                         InputZeroPoint(draft.op) == stage.zero_point && SizeOf(input) >= SizeOf(element);
  if (only_cuts && (SizeOf(input) == SizeOf(element) || input == kInt64)) return LowPart(rewriter, draft.x(), element);
  // An int32 result is assumed not to overflow; see docs/ir.md.
  const bool wraps = rewriter.has().wrapping;
  if (element == kInt64 || (element == kInt32 && !wraps) || UnclampedRange(rewriter, draft).Fits(element)) {
    return rewriter.Add(Restaged(draft, Unclamped(stage), element));
  }
  if (wraps && element != kUint16) return kKeep;
  return LowPart(rewriter, only_cuts ? draft.x() : rewriter.Add(Restaged(draft, Unclamped(stage), kInt32)), element);
}

ValueId SignExtended(Rewriter& rewriter, ValueId x) {
  if (rewriter.has().int64_data) return rewriter.AddConvert(x, {}, kInt64);
  const Dims shape = rewriter.shape(x);
  Dims column = shape;
  if (column.empty() || column.back() != 1) column.push_back(1);
  const bool small = rewriter.RangeOf(x).Within({0, MaxOf(kInt16)});
  const ValueId low = rewriter.AddReshape(x, column);
  // A small number's upper 16 bits are zero, so widening both of its halves gives both words.
  const ValueId words = small ? Cast(rewriter, rewriter.AddBitcast(low, kInt16), kInt32)
                              : rewriter.AddConcat({low, BySign(rewriter, low, -1, 0, 0)}, column.size() - 1);
  return rewriter.AddReshape(rewriter.AddBitcast(words, kInt64), shape);
}

Replacement LegalizeInt64(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  const bool plain = stage.zero_point == 0 && stage == Unclamped(stage);
  if (rewriter.has().int64_data && plain && !draft.As<ir::Elementwise>() && !draft.As<ir::Resize>()) return kKeep;
  const Interval range = UnclampedRange(rewriter, draft).Clamped(ClampOf(stage, kInt64));
  if (!range.Fits(kInt32)) {
    return Unsupported("results reach %d, and this NPU computes at most 32 bits here; rescale them first",
                       range.Magnitude());
  }
  return SignExtended(rewriter, rewriter.Add(Restaged(draft, stage, kInt32)));
}

ValueId LegalizeUint16(Rewriter& rewriter, const Draft& draft) {
  OutputStage stage = StageAt(draft);
  const Interval clamp = ClampOf(stage, kUint16) - 32768;
  stage.zero_point = static_cast<int32_t>(std::max(MinOf(kInt32), int64_t{stage.zero_point} - 32768));
  stage.min = clamp.min;
  stage.max = clamp.max;
  return LowPart(rewriter, Cast(rewriter, rewriter.Add(Restaged(draft, stage, kInt16)), kInt32, -32768), kUint16);
}

Replacement LegalizeResultType(Rewriter& rewriter, const Draft& draft) {
  if (draft.type.element == kUint16) return LegalizeUint16(rewriter, draft);
  return draft.type.element == kInt64 ? LegalizeInt64(rewriter, draft) : kKeep;
}

// The clamp's registers have 16 bits, and not every NPU applies them to an int32 result.
Replacement LegalizeWideClamp(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  if (draft.type.element != kInt32 || stage.lookup != Lookup::kNone || stage.wrap) return kKeep;
  const Interval clamp = ClampOf(stage, kInt32);
  if (clamp == Interval::Of(kInt32) || (rewriter.has().int32_clamp && clamp.Fits(kInt16))) return kKeep;
  const Interval range = UnclampedRange(rewriter, draft);
  if (const Interval reached = range.Clamped(clamp); reached.Fits(kInt16) && !range.Within(clamp)) {
    OutputStage narrow = stage;
    narrow.min = reached.min;
    narrow.max = reached.max;
    return Cast(rewriter, rewriter.Add(Restaged(draft, narrow, rewriter.has().int32_clamp ? kInt32 : kInt16)), kInt32);
  }
  ValueId y = rewriter.Add(Restaged(draft, Unclamped(stage), kInt32));
  const Interval stored = range.Clamped(Interval::Of(kInt32));
  if (stored.min < clamp.min) y = AddPlain(rewriter, Function::kMax, y, clamp.min, kInt32);
  if (stored.max > clamp.max) y = AddPlain(rewriter, Function::kMin, y, clamp.max, kInt32);
  return y;
}

Replacement LegalizeZeroPoint(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  const DataType type = ClampType(stage.lookup, draft.type.element);
  const DataType held = 8 * SizeOf(type) <= rewriter.has().zero_point_bits ? type : IsSigned(type) ? kInt8 : kUint8;
  const bool applies = type != kInt32 || rewriter.has().int32_clamp;
  if (stage.zero_point == 0 || (applies && Interval::Of(held).Contains(stage.zero_point))) return kKeep;
  const ValueId scaled = rewriter.Add(Restaged(draft, {stage.scale, stage.rounding}, kInt32));
  OutputStage rest = stage;
  rest.scale = {};
  rest.zero_point = 0;
  return AddPlain(rewriter, Function::kAdd, scaled, stage.zero_point, draft.type.element, rest);
}

Scale Lowest(Scale scale) {
  const int zeros = std::min(std::countr_zero(scale.multiplier), scale.shift);
  return scale.multiplier == 0 ? Scale{0, 0} : Scale{scale.multiplier >> zeros, scale.shift - zeros};
}

// Rounds down or outwards with a rounding to nearest, by moving the value first.
Replacement RoundByOffset(Rewriter& rewriter, const Draft& draft, Scale scale) {
  OutputStage stage = StageAt(draft);
  if (scale.shift > 32 || !(AccumulatorRange(rewriter, draft) * scale.multiplier).Fits(kInt32)) {
    return Unsupported("the U55 only rounds to nearest, and the product with %d / 2^%d is too wide to adjust",
                       scale.multiplier, scale.shift);
  }
  const ValueId product = rewriter.Add(Restaged(draft, {.scale = {scale.multiplier, 0}}, kInt32));
  const ValueId offset = stage.rounding == Rounding::kFloor
                             ? ScalarLike(rewriter, product, -(int64_t{1} << (scale.shift - 1)))
                             : BySign(rewriter, product, -1, 0, 0);
  stage.scale = {1, scale.shift};
  stage.rounding = Rounding::kNatural;
  return AddPlain(rewriter, Function::kAdd, product, offset, draft.type.element, std::move(stage));
}

Replacement RoundToNearest(Rewriter& rewriter, const Draft& draft) {
  const Rounding rounding = StageAt(draft).rounding;
  if (rounding == Rounding::kDouble || rounding == Rounding::kNatural) return kKeep;
  const std::optional<Scale> uniform = UniformScale(draft.op);
  if (!uniform) return Unsupported("the U55 rounds per-channel scales only to nearest; use an Ethos-U85");
  const Scale scale = Lowest(*uniform);
  const Interval range = AccumulatorRange(rewriter, draft);
  if (scale.shift == 0 || (rounding == Rounding::kSymmetric && range.min >= 0)) {
    return rewriter.Add(Rescaled(draft, scale, Rounding::kNatural));
  }
  // A multiplier that is a shade too large moves the ties outwards, and nothing else.
  const int bits = std::bit_width(static_cast<uint64_t>(range.Magnitude()));
  if (rounding == Rounding::kSymmetric && bits + std::bit_width(scale.multiplier) <= 31 &&
      scale.shift + bits <= kMaxShift) {
    return rewriter.Add(Rescaled(draft, {(scale.multiplier << bits) + 1, scale.shift + bits}, Rounding::kNatural));
  }
  return draft.As<ir::Convert>() ? RoundByOffset(rewriter, draft, scale) : DetachStage(rewriter, draft);
}

// An equal scale that the registers hold.
StatusOr<Scale> Encodable(Scale scale, Rounding rounding, int64_t magnitude, int64_t max_multiplier) {
  const auto fits = [&](Scale s) { return s.shift <= kMaxShift && s.multiplier <= max_multiplier; };
  if (fits(scale)) return scale;
  if (rounding != Rounding::kFloor && Rescale(magnitude, scale, rounding) == 0 &&
      Rescale(-magnitude, scale, rounding) == 0) {
    return Scale{0, 0};
  }
  if ((rounding != Rounding::kDouble || scale.shift <= 31) && fits(Lowest(scale))) return Lowest(scale);
  return Unsupported("the scale %d / 2^%d needs a multiplier of at most %d and a shift of at most %d", scale.multiplier,
                     scale.shift, max_multiplier, kMaxShift);
}

int64_t MaxMultiplier(const Rewriter& rewriter, const Draft& draft) {
  const DataType input = rewriter.element(draft.x());
  if (draft.As<ir::Convert>() && input == kInt32) return MaxOf(kInt32);  // It becomes an int32 operand.
  const bool wide = input == kInt64 || (draft.As<ir::MatMul>() && input == kInt16);
  return (int64_t{1} << (wide ? rewriter.has().wide_record : rewriter.has().narrow_record).multiplier) - 1;
}

Replacement LegalizeScale(Rewriter& rewriter, const Draft& draft) {
  const OutputStage& stage = StageAt(draft);
  const int64_t max_multiplier = MaxMultiplier(rewriter, draft);
  const auto fits = [&](Scale scale) { return scale.shift <= kMaxShift && scale.multiplier <= max_multiplier; };
  const auto* conv = draft.As<ir::Conv>();
  if (conv ? std::all_of(conv->filter->scales.begin(), conv->filter->scales.end(), fits) : fits(stage.scale)) {
    return kKeep;
  }
  const int64_t magnitude = AccumulatorRange(rewriter, draft).Magnitude();
  if (conv == nullptr) {
    MARKEB_ASSIGN_OR_RETURN(const Scale scale, Encodable(stage.scale, stage.rounding, magnitude, max_multiplier));
    return rewriter.Add(Rescaled(draft, scale, stage.rounding));
  }
  Filter filter = *conv->filter;
  for (Scale& scale : filter.scales) {
    MARKEB_ASSIGN_OR_RETURN(scale, Encodable(scale, stage.rounding, magnitude, max_multiplier));
  }
  ir::Conv changed = *conv;
  changed.filter = Share(std::move(filter));
  return rewriter.Add(std::move(changed), draft.operands, draft.type);
}

}  // namespace

Replacement LegalizeStage(Rewriter& rewriter, const Draft& draft) {
  constexpr Rule kSteps[] = {LegalizeWrap,
                             LegalizeResultType,
                             LegalizeTable,
                             Lacking<&Capabilities::curves_of_any_input, SplitCurveArgument>,
                             LegalizeWideClamp,
                             LegalizeZeroPoint,
                             Lacking<&Capabilities::directed_rounding, RoundToNearest>,
                             LegalizeScale};
  return ir::StageOf(draft.op) == nullptr ? kKeep : rewriter.Try(kSteps, draft);
}

Replacement LegalizeConvert(Rewriter& rewriter, const Draft& draft) {
  const auto* convert = draft.As<ir::Convert>();
  if (convert == nullptr) return kKeep;
  const OutputStage& stage = convert->stage;
  const ValueId x = draft.x();
  const DataType input = rewriter.element(x);
  const DataType element = draft.type.element;
  if (input == element && IsUnit(stage.scale) && convert->input_zero_point == stage.zero_point &&
      stage.lookup == Lookup::kNone && (stage.wrap || ClampOf(stage, element) == Interval::Of(element))) {
    return x;
  }
  if (input == kUint16) {
    const ValueId wide = Cast(rewriter, rewriter.AddBitcast(x, kInt16), kInt32);
    const ValueId carry = BySign(rewriter, wide, 65536, 0, 0);
    return rewriter.AddConvert(AddPlain(rewriter, Function::kAdd, wide, carry, kInt32), *convert, element);
  }
  if (input == kInt64) {
    const Interval range = rewriter.RangeOf(x);
    if (range.Fits(kInt32)) return rewriter.AddConvert(LowPart(rewriter, x, kInt32), *convert, element);
    if (rewriter.has().int64_data && convert->input_zero_point == 0) return kKeep;
    return Unsupported("this NPU cannot compute with 64-bit data; use int32");
  }
  if (!TakesZeroPoint(rewriter, input, convert->input_zero_point)) {
    const ValueId wide = Cast(rewriter, x, kInt32);
    const ValueId centred = AddPlain(rewriter, Function::kSub, wide, convert->input_zero_point, kInt32);
    return rewriter.AddConvert(centred, {.stage = stage}, element);
  }
  if (input != kInt32 || element == kInt64) return kKeep;
  // Not every NPU's pools read int32, and where they do, only this form can join a chain.
  OutputStage shifted = stage;
  if (IsUnit(stage.scale)) {
    shifted.scale = {};
    return AddPlain(rewriter, Function::kAdd, x, 0, element, std::move(shifted));
  }
  shifted.scale.multiplier = 1;
  return AddPlain(rewriter, Function::kMul, x, stage.scale.multiplier, element, std::move(shifted));
}

}  // namespace markeb::passes
