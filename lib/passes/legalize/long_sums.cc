// Sums that may pass 32 bits on their way. An overflowing accumulator has no known result, so each is rebuilt from
// steps that cannot overflow, and gives its true value.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"
#include "target/multipliers.h"

namespace markeb::passes {
namespace {

// The scales of a filter, for ScaleLongSums. Each multiplier is upper * 2^split + lower.
struct SplitScales {
  int split = 0;
  Dims multipliers;
  Dims uppers;
  Dims lowers;
  Dims last_shifts;  // What is left of each shift after 31 + split bits.
};

// For sums of at most `magnitude`. The split keeps both parts' products with a sum's high digit below 2^30.
StatusOr<SplitScales> SplitScalesFor(const std::vector<Scale>& scales, int64_t magnitude) {
  constexpr int kMostSplit = 15;
  SplitScales parts{BitsOf((magnitude >> 31) + 1) + 1};
  for (Scale scale : scales) {
    const int last_shift = scale.multiplier == 0 ? 1 : scale.shift - 31 - parts.split;
    if (parts.split > kMostSplit || last_shift < 1 || last_shift > 31 || scale.multiplier > MaxOf(kInt32)) {
      return Unsupported(
          "its sums reach %d, beyond 32 bits, and the U85 cannot scale those by %d / 2^%d; give it a 64-bit bias",
          magnitude, scale.multiplier, scale.shift);
    }
    parts.multipliers.push_back(scale.multiplier);
    parts.uppers.push_back(scale.multiplier >> parts.split);
    parts.lowers.push_back(scale.multiplier % (uint32_t{1} << parts.split));
    parts.last_shifts.push_back(last_shift);
  }
  return parts;
}

// Scales the sums S, which `doubled` holds as 2 * S in 64 bits, with 32-bit operations.
//
// Write S = high * 2^31 + low with a signed `low`, so that the low word of `doubled` is 2 * low. Then
// S * multiplier / 2^31 is high * multiplier + low * multiplier / 2^31, and only the second term needs rounding. The
// first is too long for 32 bits, so its upper part is added after the shift by `split`.
ValueId ScaleLongSums(Rewriter& rewriter, ValueId doubled, const SplitScales& scales, OutputStage stage,
                      DataType element) {
  const auto for_channels = [&](const Dims& values) {
    const bool uniform = std::equal(values.begin() + 1, values.end(), values.begin());
    return uniform ? rewriter.AddScalar(kInt32, values[0], 1)
                   : rewriter.AddIntegers({kInt32, {std::ssize(values)}}, values);
  };
  const auto step = [&](Function function, ValueId lhs, ValueId rhs, OutputStage scaling = {}) {
    return AddPlain(rewriter, function, lhs, rhs, kInt32, std::move(scaling));
  };
  const bool rounds_twice = stage.rounding == Rounding::kDouble;
  const ValueId high = rewriter.AddConvert(doubled, {.stage = {.scale = {1, 32}}}, kInt32);
  ValueId rest = step(Function::kMul, LowPart(rewriter, doubled, kInt32), for_channels(scales.multipliers),
                      {{1, 32}, rounds_twice ? Rounding::kNatural : Rounding::kFloor});
  if (rounds_twice) {
    // The second rounding takes ties away from zero, which is to the nearest after taking 1 from a negative value.
    rest = step(Function::kAdd, rest, rewriter.AddConvert(doubled, {.stage = {{1, 47}, Rounding::kFloor}}, kInt32));
  }
  const ValueId lower = step(Function::kMul, high, for_channels(scales.lowers));
  rest = step(Function::kAdd, rest, lower, {{1, scales.split}, Rounding::kFloor});
  const ValueId total = step(Function::kAdd, rest, step(Function::kMul, high, for_channels(scales.uppers)));
  stage.scale = {};
  stage.rounding = Rounding::kNatural;
  return AddPlain(rewriter, Function::kShiftRight, total, for_channels(scales.last_shifts), element, std::move(stage));
}

// The convolution's output channels from `first` on, at most `count` of them. The input stays whole.
Draft SomeChannels(Draft draft, int64_t first, int64_t count) {
  auto& conv = std::get<ir::Conv>(draft.op);
  const Filter& old = *conv.filter;
  count = std::min(count, old.output_depth - first);
  const auto part = [&](const auto& all) {
    const int64_t each = std::ssize(all) / old.output_depth;
    return std::vector(all.begin() + first * each, all.begin() + (first + count) * each);
  };
  conv.filter =
      Share({count, old.height, old.width, old.input_depth, part(old.values), part(old.biases), part(old.scales)});
  draft.type.shape[3] = count;
  return draft;
}

// How many output channels to make at a time, so that the long sums and the two maps that are alive beside them take
// about as much memory as the layer's input and output.
int64_t ChannelsAtOnce(const Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kBytesPerSum = SizeOf(kInt64) + 2 * SizeOf(kInt32);
  constexpr int64_t kChannelsOfWidestBlock = 32;
  const int64_t depth = draft.type.shape[3];
  if (draft.As<ir::Conv>()->depthwise) return depth;
  const int64_t layer_bytes = rewriter.type(draft.x()).SizeBytes() + draft.type.SizeBytes();
  return RoundUp(CeilDiv(layer_bytes, draft.type.Elements() / depth * kBytesPerSum), kChannelsOfWidestBlock);
}

}  // namespace

// Beside 48-bit accumulators the U85 has only 15-bit multipliers, so a longer one is applied afterwards.
Replacement LegalizeLongConvSums(Rewriter& rewriter, const Draft& draft) {
  const ir::Conv& conv = *draft.As<ir::Conv>();
  if (SizeOf(rewriter.element(draft.x())) != 2 || !target::ForbidsWideAccumulator(rewriter.npu(), conv.filter.get())) {
    return kKeep;
  }
  const Interval sums = RunningSumRange(rewriter, draft);
  if (sums.Fits(kInt32)) return kKeep;
  if (conv.stage.rounding != Rounding::kDouble && conv.stage.rounding != Rounding::kNatural) {
    return Unsupported("its sums reach %d, beyond 32 bits, and the U85 rounds those only to nearest", sums.Magnitude());
  }
  const int64_t at_once = ChannelsAtOnce(rewriter, draft);
  std::vector<ValueId> pieces;
  for (int64_t first = 0; first < draft.type.shape[3]; first += at_once) {
    const Draft part = SomeChannels(draft, first, at_once);
    MARKEB_ASSIGN_OR_RETURN(const SplitScales scales, SplitScalesFor(FilterOf(part.op)->scales, sums.Magnitude()));
    const ValueId doubled = rewriter.Add(Rescaled(Restaged(part, {}, kInt64), {2, 0}, Rounding::kNatural));
    pieces.push_back(ScaleLongSums(rewriter, doubled, scales, conv.stage, draft.type.element));
  }
  return rewriter.AddConcat(std::move(pieces), 3);
}

// The NPU adds in an order of its own, in which a part may overflow although the total does not. So the high and the
// low digits are summed apart.
Replacement LegalizeLongReduction(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Reduce>();
  if (op == nullptr || op->function != Function::kSumPool || rewriter.element(draft.x()) != kInt32) return kKeep;
  const int64_t count = rewriter.type(draft.x()).Elements() / draft.type.Elements();
  if (count <= 2 || AccumulatorRange(rewriter, draft).Fits(kInt32)) return kKeep;
  const int bits = std::min(16, 31 - BitsOf(count));
  if (bits < 2) return Unsupported("a sum of %d int32 values is too long; sum in two steps", count);
  const auto sum = [&](ValueId x) { return rewriter.Add(ir::Reduce{}, {x}, {kInt32, draft.type.shape}); };
  const auto add = [&](ValueId lhs, ValueId rhs) { return AddPlain(rewriter, Function::kAdd, lhs, rhs, kInt32); };
  const int64_t half = int64_t{1} << (bits - 1);

  const SplitNumber terms = SplitAt(rewriter, Cast(rewriter, draft.x(), kInt32, op->input_zero_point), bits);
  // This clamp changes nothing, but shows the rules that the low digits are small.
  const ValueId digits = rewriter.AddConvert(terms.low, {.stage = {.min = -half, .max = half - 1}}, kInt32);
  const SplitNumber lows = SplitAt(rewriter, sum(digits), bits);
  // In two halves, since the high digit alone may stand for 2^31.
  const ValueId half_high = AddPlain(rewriter, Function::kMul, add(sum(terms.high), lows.high), half, kInt32);
  return rewriter.AddConvert(add(add(half_high, lows.low), half_high), {.stage = op->stage}, draft.type.element);
}

}  // namespace markeb::passes
