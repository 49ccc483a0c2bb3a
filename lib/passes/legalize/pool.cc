// Pools beyond the hardware's range, and the kinds that an NPU lacks.
#include "ir/text.h"
#include "passes/emit.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/windows.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

constexpr int64_t kMaxPoolHeight = 256;
constexpr int64_t kMaxPoolArea = 65536;
constexpr int64_t kMaxDividerTaps = 8;
constexpr int64_t kMaxArgMaxTaps = 32768;

const ir::Pool& PoolAt(const Site& site) { return *site.As<ir::Pool>(); }

bool PaddingFits(const Rewriter& rewriter, const Site& site) {
  const Window& window = WindowOf(site);
  const int64_t most = MaxPadding(rewriter, site);
  return std::max(window.y.pad_before, window.x.pad_before) <= most &&
         std::max(window.y.pad_after, window.x.pad_after) <= most + 1;
}

bool WindowFits(const Window& window) {
  return window.y.taps <= kMaxPoolHeight && window.y.taps * window.x.taps <= kMaxPoolArea;
}

// The extreme of the stored integers, with the zero point and the stage in a Convert of its own.
ValueId DetachFromExtreme(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const ValueId stored =
      rewriter.Add(ir::Pool{pool.function, pool.window}, site.operands, {rewriter.element(site.x()), site.type.shape});
  return rewriter.AddConvert(stored, {pool.input_zero_point, pool.stage}, site.type.element);
}

// Reverses the order of the type's values.
ValueId Reflected(Rewriter& rewriter, ValueId x) {
  const DataType element = rewriter.element(x);
  return Binary(rewriter, Function::kSub, ScalarLike(rewriter, x, MinOf(element) + MaxOf(element)), x, element);
}

// An extreme may see an element twice, so two overlapping windows make a longer one.
ValueId SplitExtremeWindow(Rewriter& rewriter, const Site& site) {
  const Window& window = WindowOf(site);
  const DataType element = site.type.element;
  const bool maximum = PoolAt(site).function == Function::kMaxPool;
  Site first = site;
  first.operands[0] =
      rewriter.AddPad(site.x(), {0, window.y.pad_before, window.x.pad_before, 0},
                      {0, window.y.pad_after, window.x.pad_after, 0}, maximum ? MinOf(element) : MaxOf(element));
  for (size_t axis : {kRows, kColumns}) AxisOf(first, axis).pad_before = AxisOf(first, axis).pad_after = 0;
  if (WindowFits(window)) return rewriter.Add(std::move(first));
  const size_t axis = window.y.taps > 1 ? kRows : kColumns;
  const int64_t taps = AxisOf(site, axis).taps;
  AxisOf(first, axis).taps = CeilDiv(taps, 2);
  const ValueId second = rewriter.Add(Narrowed(rewriter, first, axis, taps / 2, 1, site.type.shape[axis]));
  return Binary(rewriter, maximum ? Function::kMax : Function::kMin, rewriter.Add(std::move(first)), second, element);
}

Replacement LegalizeExtreme(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const DataType input = rewriter.element(site.x());
  const bool fits = WindowFits(pool.window) && PaddingFits(rewriter, site);
  const bool native = rewriter.has().min_pool || pool.function == Function::kMaxPool;
  const bool keeps_type = site.type.element == input && pool.stage.scale == Scale{};
  if (fits && native && keeps_type && TakesZeroPoint(rewriter, input, pool.input_zero_point)) return kKeep;
  if (!keeps_type || pool.input_zero_point != 0 || pool.stage != OutputStage{})
    return DetachFromExtreme(rewriter, site);
  if (native) return SplitExtremeWindow(rewriter, site);
  const ValueId reflected = Reflected(rewriter, site.x());
  return Reflected(rewriter, rewriter.Add(ir::Pool{Function::kMaxPool, pool.window}, {reflected}, site.type));
}

// A depthwise convolution can pad, change the type and be split, where a pool cannot.
Replacement SumByConvolution(Rewriter& rewriter, const Site& site) {
  constexpr int64_t kMaxOnes = 1 << 25;
  const ir::Pool& pool = PoolAt(site);
  const bool over_depth = pool.function == Function::kDepthSum;
  const int64_t depth = rewriter.shape(site.x())[3];
  const Window& window = pool.window;
  if (SaturatingProduct(depth, window.y.taps * window.x.taps) > kMaxOnes) {
    return Unsupported("a sum over %dx%d of %d channels is too large; sum in two steps", window.y.taps, window.x.taps,
                       depth);
  }
  Filter ones =
      UniformFilter(site.type.shape[3], window.y.taps, window.x.taps, over_depth ? depth : 1, 1, pool.stage.scale);
  ir::Conv conv{window, 1, !over_depth, pool.input_zero_point, Share(std::move(ones)), pool.stage};
  conv.stage.scale = {};
  return rewriter.Add(std::move(conv), site.operands, site.type);
}

Replacement LegalizeSum(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const DataType input = rewriter.element(site.x());
  const bool native =
      rewriter.has().sum_pool ? PaddingFits(rewriter, site) : !IsPadded(pool.window) && site.type.element == input;
  const Interval sums = (Interval::Of(input) - pool.input_zero_point) * (pool.window.y.taps * pool.window.x.taps);
  if (native && WindowFits(pool.window) && sums.Fits(kInt32) && TakesZeroPoint(rewriter, input, pool.input_zero_point))
    return kKeep;
  return SumByConvolution(rewriter, site);
}

Replacement LegalizeDepthSum(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const DataType input = rewriter.element(site.x());
  const int64_t depth = rewriter.shape(site.x())[3];
  // No NPU is known to take a zero point here.
  const bool native = pool.input_zero_point == 0 && (rewriter.has().byte_depth_sums || SizeOf(input) > 1);
  if (native && depth <= target::kMaxAxis) return kKeep;
  if (input != kInt32) return SumByConvolution(rewriter, site);
  if (!native) {
    const ValueId centred = Cast(rewriter, site.x(), kInt32, pool.input_zero_point);
    return rewriter.AddPool(centred, {pool.function, {}, 0, pool.stage}, site.type.element);
  }
  std::vector<ValueId> parts;
  for (int64_t first = 0; first < depth; first += target::kMaxAxis) {
    const ValueId part = rewriter.AddAxisSlice(site.x(), 3, first, std::min(target::kMaxAxis, depth - first));
    parts.push_back(rewriter.AddPool(part, {pool.function}, kInt32));
  }
  return rewriter.AddPool(rewriter.AddConcat(std::move(parts), 3), pool, site.type.element);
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
ValueId SplitBorders(Rewriter& rewriter, const Site& site, size_t axis, const Dims& counts) {
  std::vector<ValueId> parts;
  const auto outputs = static_cast<int64_t>(counts.size());
  for (int64_t first = 0, end = 0; first < outputs; first = end) {
    end = first + 1;
    while (end < outputs && std::min(counts[first], counts[end]) == AxisOf(site, axis).taps) ++end;
    parts.push_back(rewriter.Add(OutputRange(rewriter, site, axis, first, end - first)));
  }
  return rewriter.AddConcat(std::move(parts), axis);
}

Replacement AverageWithoutDivider(Rewriter& rewriter, const Site& site, int64_t magnitude) {
  constexpr int64_t kMaxRectangles = 25;
  constexpr int64_t kMaxMapElements = 1 << 16;
  const ir::Pool& pool = PoolAt(site);
  const Dims in = rewriter.shape(site.x());
  const Dims& out = site.type.shape;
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
    return SplitBorders(rewriter, site, by_rows ? kRows : kColumns, by_rows ? rows : columns);
  }
  Dims reciprocals;
  for (int64_t height : rows) {
    for (int64_t width : columns) reciprocals.push_back(Reciprocal(height * width, shift));
  }
  const ValueId sums =
      rewriter.Add(ir::Pool{Function::kSumPool, pool.window, pool.input_zero_point}, site.operands, {kInt32, out});
  OutputStage stage = pool.stage;
  stage.scale = {1, shift};
  stage.rounding = Rounding::kNatural;
  return Binary(rewriter, Function::kMul, sums, rewriter.AddIntegers({kInt32, {1, out[1], out[2], 1}}, reciprocals),
                site.type.element, std::move(stage));
}

Replacement LegalizeAverage(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const DataType input = rewriter.element(site.x());
  if (!IsUnit(pool.stage.scale) || site.type.element != input) {
    const ValueId average = rewriter.Add(Restaged(site, {.zero_point = pool.input_zero_point}, input));
    return rewriter.AddConvert(average, {pool.input_zero_point, pool.stage}, site.type.element);
  }
  const int64_t magnitude = (Interval::Of(input) - pool.input_zero_point).Magnitude();
  const Window& window = pool.window;
  if (!IsPadded(window)) {
    if (std::optional<Site> sum = AverageAsSum(rewriter, site)) return rewriter.Add(*std::move(sum));
    return Unsupported("an average of %d %s elements cannot be divided exactly; pool in two steps",
                       window.y.taps * window.x.taps, NameOf(input));
  }
  const bool zero_points_fit = rewriter.has().average_zero_points
                                   ? TakesZeroPoint(rewriter, input, pool.input_zero_point)
                                   : pool.input_zero_point == 0 && pool.stage.zero_point == 0;
  if (std::max(window.y.taps, window.x.taps) <= kMaxDividerTaps && PaddingFits(rewriter, site) && zero_points_fit) {
    const bool plain = pool.stage.scale == Scale{} && pool.stage.rounding == Rounding::kNatural;
    return plain ? kKeep : rewriter.Add(Rescaled(site, {}, Rounding::kNatural));
  }
  return window.upscale != Upscale::kNone ? DetachUpscale(rewriter, site)
                                          : AverageWithoutDivider(rewriter, site, magnitude);
}

Replacement LegalizeArgMaxPool(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  if (!rewriter.has().arg_max_pool || IsPadded(pool.window) || pool.window.x.taps > kMaxArgMaxTaps) {
    return Unsupported("a sliding arg-max needs an Ethos-U85, no padding and at most %d taps", kMaxArgMaxTaps);
  }
  if (SizeOf(site.type.element) >= 4 && pool.input_zero_point == 0 && pool.stage == OutputStage{}) return kKeep;
  const ValueId index = rewriter.Add(ir::Pool{pool.function, pool.window}, site.operands, {kInt32, site.type.shape});
  return rewriter.AddConvert(index, {0, pool.stage}, site.type.element);
}

Replacement LegalizePoolWindow(Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const Window& window = pool.window;
  const DataType input = rewriter.element(site.x());
  const bool extreme = pool.function == Function::kMaxPool || pool.function == Function::kMinPool;
  if (window == Window{} && pool.function != Function::kDepthSum && pool.function != Function::kArgMaxPool) {
    const ValueId x = rewriter.AddSlice(site.x(), Dims(4, 0), site.type.shape);
    return rewriter.AddConvert(x, {pool.input_zero_point, pool.stage}, site.type.element);
  }
  const bool reads_int32 = pool.function == Function::kDepthSum || (extreme && rewriter.has().int32_pools);
  if (input == kUint16 || (input == kInt32 && !reads_int32)) {
    return Unsupported("this NPU has no %s of %s; use 8- or 16-bit data", ir::NameOf(site.op), NameOf(input));
  }
  const bool upscales_well = rewriter.has().upscaling && window.upscale == Upscale::kNearest && !extreme &&
                             window.y.stride == 1 && window.x.stride == 1;
  if (window.upscale != Upscale::kNone && !upscales_well) return DetachUpscale(rewriter, site);
  if (window.y.stride > kMaxStride) return SplitStride(rewriter, site, kRows);
  return window.x.stride > kMaxStride ? SplitStride(rewriter, site, kColumns) : kKeep;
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

std::optional<Site> AverageAsSum(const Rewriter& rewriter, const Site& site) {
  const ir::Pool& pool = PoolAt(site);
  const DataType input = rewriter.element(site.x());
  const int64_t count = pool.window.y.taps * pool.window.x.taps;
  const int shift = std::min(62, 30 + static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1))));
  if (!IsUnit(pool.stage.scale) || site.type.element != input ||
      !ReciprocalIsExact(count, shift, (Interval::Of(input) - pool.input_zero_point).Magnitude())) {
    return std::nullopt;
  }
  Site sum = Rescaled(site, {static_cast<uint32_t>(Reciprocal(count, shift)), shift}, Rounding::kNatural);
  std::get<ir::Pool>(sum.op).function = Function::kSumPool;
  return sum;
}

Replacement LegalizePool(Rewriter& rewriter, const Site& site) {
  const auto* pool = site.As<ir::Pool>();
  if (pool == nullptr) return kKeep;
  const Rule steps[] = {TidyWindow, LegalizePoolWindow, RuleFor(pool->function)};
  return rewriter.Try(steps, site);
}

}  // namespace markeb::passes
