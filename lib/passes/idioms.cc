#include "passes/idioms.h"

#include "ir/text.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

// Indices first, first + period and so on, which advance by `step`.
struct Progression {
  int64_t first;
  int64_t count;
  int64_t step;
};

std::vector<Progression> FindProgressions(const Dims& indices, int64_t period) {
  const auto size = static_cast<int64_t>(indices.size());
  std::vector<Progression> found;
  for (int64_t phase = 0; phase < period; ++phase) {
    for (int64_t first = phase; first < size;) {
      Progression run{first, 1, first + period < size ? indices[first + period] - indices[first] : 1};
      int64_t next = first + period;
      for (; next < size && indices[next] - indices[next - period] == run.step; next += period) ++run.count;
      // A lone repeat is an edge, and its second element starts the next run.
      if (run.step == 0 && run.count == 2) {
        run.count = 1;
        next -= period;
      }
      found.push_back(run);
      first = next;
    }
  }
  return found;
}

int64_t CopiesFor(const std::vector<Progression>& runs) {
  int64_t copies = 0;
  for (const Progression& run : runs) copies += run.step == 0 ? std::min<int64_t>(run.count, 8) : 1;
  return copies;
}

}  // namespace

Status CheckPieces(int64_t count, const char* what) {
  if (count <= kMaxPieces) return OkStatus();
  return Unsupported("%s would take %d operations, and the limit is %d; make it smaller", what, count, kMaxPieces);
}

Draft Restaged(Draft draft, OutputStage stage, DataType element) {
  *ir::StageOf(draft.op) = std::move(stage);
  draft.type.element = element;
  return draft;
}

Draft Rescaled(Draft draft, Scale scale, Rounding rounding) {
  ir::StageOf(draft.op)->rounding = rounding;
  if (UniformScale(draft.op) == scale) return draft;
  std::visit(
      [&](auto& op) {
        if constexpr (requires { op.filter; }) {
          Filter filter = *op.filter;
          filter.scales.assign(filter.scales.size(), scale);
          op.filter = Share(std::move(filter));
        } else if constexpr (requires { op.stage; }) {
          op.stage.scale = scale;
        }
      },
      draft.op);
  return draft;
}

Replacement DetachStage(Rewriter& rewriter, const Draft& draft, DataType element) {
  const Interval range = AccumulatorRange(rewriter, draft);
  const std::optional<Scale> scale = UniformScale(draft.op);
  OutputStage stage = *ir::StageOf(draft.op);
  // Without a scale, a sum that leaves int32 is the int32 overflow that no graph may rely on.
  if (!scale || (!range.Fits(element) && (element != kInt32 || !IsUnit(*scale)))) {
    return Unsupported(
        "%s needs its scaling as a step of its own, which takes one scale and sums within %s, but they reach %d; "
        "use per-tensor quantisation or narrower data",
        ir::NameOf(draft.op), NameOf(element), range.Magnitude());
  }
  stage.scale = *scale;
  const auto* elementwise = draft.As<ir::Elementwise>();
  const bool rounds = elementwise != nullptr && elementwise->function == Function::kShiftRight;
  const ValueId sums =
      rewriter.Add(Rescaled(Restaged(draft, {}, element), {}, rounds ? stage.rounding : Rounding::kNatural));
  return rewriter.AddConvert(sums, {.stage = std::move(stage)}, draft.type.element);
}

ValueId Cast(Rewriter& rewriter, ValueId x, DataType element, int32_t zero_point) {
  return rewriter.element(x) == element && zero_point == 0 ? x : rewriter.AddConvert(x, {zero_point}, element);
}

ValueId ScalarLike(Rewriter& rewriter, ValueId x, int64_t value) {
  return rewriter.AddScalar(rewriter.element(x), value, rewriter.shape(x).size());
}

void SetTable(OutputStage& stage, DataType element, const std::function<int64_t(int64_t)>& function) {
  stage.lookup = element == kUint8 ? Lookup::kUint8 : element == kInt8 ? Lookup::kInt8 : Lookup::kInt8ToInt32;
  std::vector<int32_t> table(256);
  for (int i = 0; i < 256; ++i) table[i] = static_cast<int32_t>(function(i + MinOf(ClampType(stage.lookup, element))));
  stage.table = std::move(table);
}

Draft TableDraft(const Rewriter& rewriter, ValueId x, DataType element,
                 const std::function<int64_t(int64_t)>& function) {
  const auto offset = static_cast<int32_t>((element == kUint8 ? 0 : -128) - MinOf(rewriter.element(x)));
  ir::Convert convert{.stage = {.zero_point = offset}};
  SetTable(convert.stage, element, [&](int64_t index) { return function(index - offset); });
  return {std::move(convert), {x}, {element, rewriter.shape(x)}};
}

ValueId BySign(Rewriter& rewriter, ValueId x, int64_t negative, int64_t zero, int64_t positive) {
  ir::Convert convert;
  SetTable(convert.stage, kInt32, [&](int64_t value) { return value < 0 ? negative : value == 0 ? zero : positive; });
  return rewriter.AddConvert(x, std::move(convert), kInt32);
}

ValueId LowPart(Rewriter& rewriter, ValueId x, DataType element) {
  if (SizeOf(rewriter.element(x)) == SizeOf(element)) return rewriter.AddBitcast(x, element);
  const Dims shape = rewriter.shape(x);
  Dims column = shape;
  if (column.empty() || column.back() != 1) column.push_back(1);
  const ValueId parts = rewriter.AddBitcast(rewriter.AddReshape(x, column), element);
  return rewriter.AddReshape(rewriter.AddAxisSlice(parts, column.size() - 1, 0, 1), shape);
}

SplitNumber SplitAt(Rewriter& rewriter, ValueId x, int bits) {
  const ValueId high = rewriter.AddConvert(x, {.stage = {.scale = {1, bits}}}, kInt32);
  return {high, LessTwice(rewriter, x, AddPlain(rewriter, Function::kMul, high, int64_t{1} << (bits - 1), kInt32))};
}

ValueId LessTwice(Rewriter& rewriter, ValueId x, ValueId half) {
  return AddPlain(rewriter, Function::kSub, AddPlain(rewriter, Function::kSub, x, half, kInt32), half, kInt32);
}

ValueId FilledLike(Rewriter& rewriter, ValueId x, int64_t fill) {
  const DataType element = rewriter.element(x);
  if (element != kInt32) return rewriter.AddConvert(x, {.stage = {.min = fill, .max = fill}}, element);
  const ValueId zeros = AddPlain(rewriter, Function::kMul, x, 0, kInt32);
  return fill == 0 ? zeros : AddPlain(rewriter, Function::kAdd, zeros, ScalarLike(rewriter, x, fill), kInt32);
}

Filter UniformFilter(int64_t output_depth, int64_t height, int64_t width, int64_t input_depth, int16_t weight,
                     Scale scale) {
  Filter filter{output_depth, height, width, input_depth};
  filter.values.assign(output_depth * height * width * input_depth, weight);
  filter.biases.assign(output_depth, 0);
  filter.scales.assign(output_depth, scale);
  return filter;
}

Filter Blanked(const Filter& old, int64_t height, int64_t width, int64_t input_depth) {
  Filter filter = UniformFilter(old.output_depth, height, width, input_depth, 0, {});
  filter.biases = old.biases;
  filter.scales = old.scales;
  return filter;
}

std::shared_ptr<const Filter> Share(Filter filter) { return std::make_shared<const Filter>(std::move(filter)); }

Dims RowsAsImage(int64_t rows, int64_t depth) {
  for (int64_t width : {8, 4, 6, 2, 7, 5, 3}) {
    if (rows % width == 0 && rows > width) return {1, rows / width, width, depth};
  }
  constexpr int64_t kWidestBlock = 64;
  return rows <= kWidestBlock ? Dims{1, 1, rows, depth} : Dims{1, rows, 1, depth};
}

Dims PixelGrid(const Rewriter& rewriter, int64_t pixels, int64_t depth) {
  const Hwc block = rewriter.npu().micro_block;
  const auto cost = [&](int64_t width) {
    return std::pair(RoundUp(pixels / width, block.h) * RoundUp(width, block.w), std::abs(width - 8));
  };
  int64_t best = pixels;
  for (int64_t width = 1; width <= std::min<int64_t>(pixels, 256); ++width) {
    if (pixels % width == 0 && cost(width) < cost(best)) best = width;
  }
  return {1, pixels / best, best, depth};
}

Dims ImageShape(const Dims& shape) {
  int64_t pixels = 1;
  int64_t width = 1;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    pixels *= shape[axis];
    if (shape[axis] > 1) width = shape[axis];
  }
  const int64_t depth = shape.empty() ? 1 : shape.back();
  if (width == pixels) return {1, pixels, 1, depth};
  return {1, pixels / width, width, depth};
}

Dims SoftmaxImage(const Dims& shape) {
  const int64_t depth = shape.back();
  const int64_t rows = Product(shape) / depth;
  if (shape.size() == 4 && shape[0] == 1 && shape[1] > 1 && shape[2] >= kBrickDepth) return shape;
  const auto lanes = [&](int64_t width) { return rows / width * RoundUp(width, kBrickDepth); };
  int64_t best = 1;
  for (int64_t width = 2; width <= 64; ++width) {
    if (rows % width == 0 && lanes(width) <= lanes(best)) best = width;
  }
  if (best < 8 && rows <= 4096) best = rows;
  return {1, rows / best, best, depth};
}

ValueId Interleave(Rewriter& rewriter, std::vector<ValueId> pieces, size_t axis) {
  if (pieces.size() == 1) return pieces[0];
  ir::Type type = rewriter.type(pieces[0]);
  ir::Slice place{Dims(type.shape.size(), 0), Dims(type.shape.size(), 1)};
  place.step[axis] = static_cast<int64_t>(pieces.size());
  type.shape[axis] = 0;
  ir::Concat concat;
  for (ValueId piece : pieces) {
    concat.places.push_back(place);
    ++place.begin[axis];
    type.shape[axis] += rewriter.graph().type(piece).shape[axis];
  }
  return rewriter.Add(std::move(concat), std::move(pieces), std::move(type));
}

Replacement Take(Rewriter& rewriter, ValueId x, size_t axis, const Dims& indices) {
  constexpr int64_t kMaxPeriod = 64;
  const auto size = static_cast<int64_t>(indices.size());
  int64_t period = 1;
  std::vector<Progression> runs = FindProgressions(indices, 1);
  for (int64_t other = 2; other <= std::min(kMaxPeriod, size / 2) && other < CopiesFor(runs); ++other) {
    if (auto found = FindProgressions(indices, other); CopiesFor(found) < CopiesFor(runs)) {
      runs = std::move(found);
      period = other;
    }
  }
  MARKEB_RETURN_IF_ERROR(CheckPieces(CopiesFor(runs), "picking these positions"));

  ir::Type type = rewriter.type(x);
  ir::Concat concat;
  std::vector<ValueId> pieces;
  for (const Progression& run : runs) {
    const int64_t lowest = indices[run.first] + std::min<int64_t>(0, run.step * (run.count - 1));
    ValueId piece = rewriter.AddAxisSlice(x, axis, lowest, run.step == 0 ? 1 : run.count, std::abs(run.step));
    if (run.step < 0) piece = rewriter.AddReverse(piece, axis);
    type.shape[axis] = run.count;
    pieces.push_back(rewriter.AddBroadcast(piece, type.shape));
    ir::Slice& place = concat.places.emplace_back(ir::Slice{Dims(type.shape.size(), 0), Dims(type.shape.size(), 1)});
    place.begin[axis] = run.first;
    place.step[axis] = period;
  }
  type.shape[axis] = size;
  return pieces.size() == 1 ? pieces[0] : rewriter.Add(std::move(concat), std::move(pieces), std::move(type));
}

}  // namespace markeb::passes
