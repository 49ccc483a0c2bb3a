// Pools beyond the hardware's range, and the kinds that an NPU lacks.
#include <utility>

#include "ir/text.h"
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/windows.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxPoolHeight = 256;
constexpr int64_t kMaxPoolArea = 65536;
constexpr int64_t kMaxDividerTaps = 8;
constexpr int64_t kMaxArgMaxTaps = 32768;

const ir::Pool& PoolAt(const Draft& draft) { return *draft.As<ir::Pool>(); }

bool PaddingFits(const Rewriter& rewriter, const Draft& draft) {
  const Window& window = WindowOf(draft);
  const int64_t most = MaxPadding(rewriter, draft);
  return std::max(window.y.pad_before, window.x.pad_before) <= most &&
         std::max(window.y.pad_after, window.x.pad_after) <= most + 1;
}

bool WindowFits(const Window& window) {
  return window.y.taps <= kMaxPoolHeight && window.y.taps * window.x.taps <= kMaxPoolArea;
}

// The extreme of the stored integers, with the zero point and the stage in a Convert of its own.
ValueId DetachFromExtreme(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const ValueId stored = rewriter.Add(ir::Pool{pool.function, pool.window}, draft.operands,
                                      {rewriter.element(draft.x()), draft.type.shape});
  return rewriter.AddConvert(stored, {pool.input_zero_point, pool.stage}, draft.type.element);
}

// Reverses the order of the type's values.
ValueId Reflected(Rewriter& rewriter, ValueId x) {
  const DataType element = rewriter.element(x);
  return AddPlain(rewriter, Function::kSub, MinOf(element) + MaxOf(element), x, element);
}

// An extreme may see an element twice, so two overlapping windows make a longer one.
ValueId SplitExtremeWindow(Rewriter& rewriter, const Draft& draft) {
  const Window& window = WindowOf(draft);
  const DataType element = draft.type.element;
  const bool maximum = PoolAt(draft).function == Function::kMaxPool;
  Draft first = draft;
  first.operands[0] =
      rewriter.AddPad(draft.x(), {0, window.y.pad_before, window.x.pad_before, 0},
                      {0, window.y.pad_after, window.x.pad_after, 0}, maximum ? MinOf(element) : MaxOf(element));
  for (size_t axis : {kRows, kColumns}) AxisOf(first, axis).pad_before = AxisOf(first, axis).pad_after = 0;
  if (WindowFits(window)) return rewriter.Add(std::move(first));
  const size_t axis = window.y.taps > 1 ? kRows : kColumns;
  const int64_t taps = AxisOf(draft, axis).taps;
  AxisOf(first, axis).taps = CeilDiv(taps, 2);
  const ValueId second = rewriter.Add(Narrowed(rewriter, first, axis, taps / 2, 1, draft.type.shape[axis]));
  return AddPlain(rewriter, maximum ? Function::kMax : Function::kMin, rewriter.Add(std::move(first)), second, element);
}

Replacement LegalizeExtreme(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const DataType input = rewriter.element(draft.x());
  const bool fits = WindowFits(pool.window) && PaddingFits(rewriter, draft);
  const bool native = rewriter.has().min_pool || pool.function == Function::kMaxPool;
  const bool keeps_type = draft.type.element == input && pool.stage.scale == Scale{};
  if (fits && native && keeps_type && TakesZeroPoint(rewriter, input, pool.input_zero_point)) return kKeep;
  if (!keeps_type || pool.input_zero_point != 0 || pool.stage != OutputStage{})
    return DetachFromExtreme(rewriter, draft);
  if (native) return SplitExtremeWindow(rewriter, draft);
  const ValueId reflected = Reflected(rewriter, draft.x());
  return Reflected(rewriter, rewriter.Add(ir::Pool{Function::kMaxPool, pool.window}, {reflected}, draft.type));
}

// A depthwise convolution can pad, change the type and be split, where a pool cannot.
Replacement SumByConvolution(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kMaxOnes = 1 << 25;
  const ir::Pool& pool = PoolAt(draft);
  const int64_t depth = rewriter.shape(draft.x())[3];
  const Window& window = pool.window;
  if (SaturatingProduct(depth, window.y.taps * window.x.taps) > kMaxOnes) {
    return Unsupported("a sum over %dx%d of %d channels is too large; sum in two steps", window.y.taps, window.x.taps,
                       depth);
  }
  return rewriter.Add(SumAsConv(rewriter, draft, pool.input_zero_point));
}

Replacement LegalizeSum(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const DataType input = rewriter.element(draft.x());
  const bool native =
      rewriter.has().sum_pool ? PaddingFits(rewriter, draft) : !IsPadded(pool.window) && draft.type.element == input;
  const Interval sums = (Interval::Of(input) - pool.input_zero_point) * (pool.window.y.taps * pool.window.x.taps);
  if (native && WindowFits(pool.window) && sums.Fits(kInt32) && TakesZeroPoint(rewriter, input, pool.input_zero_point))
    return kKeep;
  return SumByConvolution(rewriter, draft);
}

Replacement LegalizeDepthSum(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const DataType input = rewriter.element(draft.x());
  const int64_t depth = rewriter.shape(draft.x())[3];
  // No NPU is known to take a zero point here.
  const bool native = pool.input_zero_point == 0 && (rewriter.has().byte_depth_sums || SizeOf(input) > 1);
  if (native && depth <= target::kMaxAxis) return kKeep;
  if (input != kInt32) return SumByConvolution(rewriter, draft);
  if (!native) {
    const ValueId centred = Cast(rewriter, draft.x(), kInt32, pool.input_zero_point);
    return rewriter.AddPool(centred, {.function = pool.function, .stage = pool.stage}, draft.type.element);
  }
  std::vector<ValueId> parts;
  for (int64_t first = 0; first < depth; first += target::kMaxAxis) {
    const ValueId part = rewriter.AddAxisSlice(draft.x(), 3, first, std::min(target::kMaxAxis, depth - first));
    parts.push_back(rewriter.AddPool(part, {pool.function}, kInt32));
  }
  return rewriter.AddPool(rewriter.AddConcat(std::move(parts), 3), pool, draft.type.element);
}

// A shade more than 1 / count, which moves ties outwards on both sides.
int64_t Reciprocal(int64_t count, int shift) { return (int64_t{1} << shift) / count + 1; }

bool ReciprocalIsExact(int64_t count, int shift, int64_t magnitude) {
  return SaturatingProduct(2 * magnitude * count, count) < int64_t{1} << shift;
}

Dims RealCounts(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  Dims counts;
  for (int64_t first = -axis.pad_before; outputs-- > 0; first += axis.stride) {
    counts.push_back(std::min(inputs, first + axis.taps) - std::max<int64_t>(0, first));
  }
  return counts;
}

// Each line at the border and the whole inside become pools without padding.
ValueId SplitBorders(Rewriter& rewriter, const Draft& draft, size_t axis, const Dims& counts) {
  std::vector<ValueId> parts;
  const auto outputs = static_cast<int64_t>(counts.size());
  for (int64_t first = 0, end = 0; first < outputs; first = end) {
    end = first + 1;
    while (end < outputs && std::min(counts[first], counts[end]) == AxisOf(draft, axis).taps) ++end;
    parts.push_back(rewriter.Add(OutputRange(rewriter, draft, axis, first, end - first)));
  }
  return rewriter.AddConcat(std::move(parts), axis);
}

Replacement AverageWithoutDivider(Rewriter& rewriter, const Draft& draft, int64_t magnitude) {
  constexpr int64_t kMaxRectangles = 25;
  constexpr int64_t kMaxMapElements = 1 << 16;
  const ir::Pool& pool = PoolAt(draft);
  const Dims in = rewriter.shape(draft.x());
  const Dims& out = draft.type.shape;
  MARKEB_RETURN_IF_ERROR(CheckPieces(std::max(out[1], out[2]) / 1024, "so long a padded average"));
  const Dims rows = RealCounts(pool.window.y, in[1], out[1]);
  const Dims columns = RealCounts(pool.window.x, in[2], out[2]);
  const auto lines = [](const Dims& counts, int64_t taps) {
    return static_cast<int64_t>(counts.size()) - std::count(counts.begin(), counts.end(), taps) + 1;
  };
  const int64_t rectangles = lines(rows, pool.window.y.taps) * lines(columns, pool.window.x.taps);
  const int64_t fewest =
      *std::min_element(rows.begin(), rows.end()) * *std::min_element(columns.begin(), columns.end());
  const int shift = 29 + std::bit_width(static_cast<uint64_t>(fewest));
  if (rectangles <= kMaxRectangles || out[1] * out[2] > kMaxMapElements || shift > 62 ||
      !ReciprocalIsExact(pool.window.y.taps * pool.window.x.taps, shift, magnitude)) {
    MARKEB_RETURN_IF_ERROR(CheckPieces(rectangles, "an average with so much padding"));
    const bool by_rows = pool.window.y.pad_before + pool.window.y.pad_after > 0;
    return SplitBorders(rewriter, draft, by_rows ? kRows : kColumns, by_rows ? rows : columns);
  }
  Dims reciprocals;
  for (int64_t height : rows) {
    for (int64_t width : columns) reciprocals.push_back(Reciprocal(height * width, shift));
  }
  const ValueId sums =
      rewriter.Add(ir::Pool{Function::kSumPool, pool.window, pool.input_zero_point}, draft.operands, {kInt32, out});
  OutputStage stage = pool.stage;
  stage.scale = {1, shift};
  stage.rounding = Rounding::kNatural;
  return AddPlain(rewriter, Function::kMul, sums, rewriter.AddIntegers({kInt32, {1, out[1], out[2], 1}}, reciprocals),
                  draft.type.element, std::move(stage));
}

Replacement LegalizeAverage(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const DataType input = rewriter.element(draft.x());
  if (!IsUnit(pool.stage.scale) || draft.type.element != input) {
    const ValueId average = rewriter.Add(Restaged(draft, {.zero_point = pool.input_zero_point}, input));
    return rewriter.AddConvert(average, {pool.input_zero_point, pool.stage}, draft.type.element);
  }
  const int64_t magnitude = (Interval::Of(input) - pool.input_zero_point).Magnitude();
  const Window& window = pool.window;
  if (!IsPadded(window)) {
    if (std::optional<Draft> sum = AverageAsSum(rewriter, draft)) return rewriter.Add(*std::move(sum));
    return Unsupported("an average of %d %s elements cannot be divided exactly; pool in two steps",
                       window.y.taps * window.x.taps, NameOf(input));
  }
  const bool zero_points_fit = rewriter.has().average_zero_points
                                   ? TakesZeroPoint(rewriter, input, pool.input_zero_point)
                                   : pool.input_zero_point == 0 && pool.stage.zero_point == 0;
  if (std::max(window.y.taps, window.x.taps) <= kMaxDividerTaps && PaddingFits(rewriter, draft) && zero_points_fit) {
    const bool plain = pool.stage.scale == Scale{} && pool.stage.rounding == Rounding::kNatural;
    return plain ? kKeep : rewriter.Add(Rescaled(draft, {}, Rounding::kNatural));
  }
  return window.upscale != Upscale::kNone ? DetachUpscale(rewriter, draft)
                                          : AverageWithoutDivider(rewriter, draft, magnitude);
}

Replacement LegalizeArgMaxPool(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  if (!rewriter.has().arg_max_pool || IsPadded(pool.window) || pool.window.x.taps > kMaxArgMaxTaps) {
    return Unsupported("a sliding arg-max needs an Ethos-U85, no padding and at most %d taps", kMaxArgMaxTaps);
  }
  if (SizeOf(draft.type.element) >= 4 && pool.input_zero_point == 0 && pool.stage == OutputStage{}) return kKeep;
  const ValueId index = rewriter.Add(ir::Pool{pool.function, pool.window}, draft.operands, {kInt32, draft.type.shape});
  return rewriter.AddConvert(index, {.stage = pool.stage}, draft.type.element);
}

Replacement LegalizePoolWindow(Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const Window& window = pool.window;
  const DataType input = rewriter.element(draft.x());
  const bool extreme = pool.function == Function::kMaxPool || pool.function == Function::kMinPool;
  if (window == Window{} && pool.function != Function::kDepthSum && pool.function != Function::kArgMaxPool) {
    const ValueId x = rewriter.AddSlice(draft.x(), Dims(4, 0), draft.type.shape);
    return rewriter.AddConvert(x, {pool.input_zero_point, pool.stage}, draft.type.element);
  }
  const bool reads_int32 = pool.function == Function::kDepthSum || (extreme && rewriter.has().int32_pools);
  if (input == kUint16 || (input == kInt32 && !reads_int32)) {
    return Unsupported("this NPU has no %s of %s; use 8- or 16-bit data", ir::NameOf(draft.op), NameOf(input));
  }
  const bool upscales_well = rewriter.has().upscaling && window.upscale == Upscale::kNearest && !extreme &&
                             window.y.stride == 1 && window.x.stride == 1;
  if (window.upscale != Upscale::kNone && !upscales_well) return DetachUpscale(rewriter, draft);
  if (window.y.stride > kMaxStride) return SplitStride(rewriter, draft, kRows);
  return window.x.stride > kMaxStride ? SplitStride(rewriter, draft, kColumns) : kKeep;
}

Rule RuleFor(Function function) {
  switch (function) {
    case Function::kSumPool:
      return LegalizeSum;
    case Function::kDepthSum:
      return LegalizeDepthSum;
    case Function::kAveragePool:
      return LegalizeAverage;
    case Function::kArgMaxPool:
      return LegalizeArgMaxPool;
    default:
      return LegalizeExtreme;
  }
}

}  // namespace

Draft SumAsConv(const Rewriter& rewriter, Draft draft, int32_t zero_point, int64_t bias) {
  ir::Pool pool = PoolAt(draft);
  const bool depthwise = pool.function != Function::kDepthSum;
  Filter ones = UniformFilter(draft.type.shape[3], pool.window.y.taps, pool.window.x.taps,
                              depthwise ? 1 : rewriter.shape(draft.x())[3], 1, std::exchange(pool.stage.scale, {}));
  ones.biases.assign(ones.biases.size(), bias);
  draft.op = ir::Conv{.window = pool.window,
                      .depthwise = depthwise,
                      .input_zero_point = zero_point,
                      .filter = Share(std::move(ones)),
                      .stage = pool.stage};
  return draft;
}

std::optional<Draft> AverageAsSum(const Rewriter& rewriter, const Draft& draft) {
  const ir::Pool& pool = PoolAt(draft);
  const DataType input = rewriter.element(draft.x());
  const int64_t count = pool.window.y.taps * pool.window.x.taps;
  const int shift = std::min(62, 30 + static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1))));
  if (!IsUnit(pool.stage.scale) || draft.type.element != input ||
      !ReciprocalIsExact(count, shift, (Interval::Of(input) - pool.input_zero_point).Magnitude())) {
    return std::nullopt;
  }
  Draft sum = Rescaled(draft, {static_cast<uint32_t>(Reciprocal(count, shift)), shift}, Rounding::kNatural);
  std::get<ir::Pool>(sum.op).function = Function::kSumPool;
  return sum;
}

Replacement LegalizePool(Rewriter& rewriter, const Draft& draft) {
  const auto* pool = draft.As<ir::Pool>();
  if (pool == nullptr) return kKeep;
  const Rule steps[] = {TidyWindow, LegalizePoolWindow, RuleFor(pool->function)};
  return rewriter.Try(steps, draft);
}

}  // namespace markeb::passes
