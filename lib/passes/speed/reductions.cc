#include <cmath>

#include "passes/idioms.h"
#include "passes/legalize/reduce.h"
#include "passes/ranges.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

// Of a reduction of 8- or 16-bit data that has one of these functions.
std::optional<Lanes> LanesIfOneOf(const Rewriter& rewriter, const Draft& draft,
                                  std::initializer_list<Function> functions) {
  const auto* op = draft.As<ir::Reduce>();
  if (op == nullptr || std::ranges::count(functions, op->function) == 0) return std::nullopt;
  const ir::Type input = rewriter.type(draft.x());
  const Lanes lanes = LanesOf(input.shape, draft.type.shape);
  const bool is_narrow = SizeOf(input.element) == 1 || input.element == kInt16;
  return is_narrow && lanes.contiguous && lanes.length > 1 ? std::optional(lanes) : std::nullopt;
}

// What is left of `length` once its factors of 2 and 3 are gone.
int64_t WithoutSmallFactors(int64_t length) {
  for (const int64_t factor : {2, 3}) {
    while (length % factor == 0) length /= factor;
  }
  return length;
}

// [1,H,W,C] is also [1,H,3W,C/3], and a window with a stride of 3 reduces that to [1,H,W,C/3].
ValueId MaximumByFactors(Rewriter& rewriter, ValueId x) {
  for (const int64_t factor : {3, 2}) {
    for (Dims shape = rewriter.shape(x); shape[3] % factor == 0; shape = rewriter.shape(x)) {
      const ValueId parts = rewriter.AddReshape(x, {1, shape[1], shape[2] * factor, shape[3] / factor});
      x = rewriter.AddPool(parts, {Function::kMaxPool, {.x = {.taps = factor, .stride = factor}}}, rewriter.element(x));
    }
  }
  return x;
}

}  // namespace

Replacement ReduceAcrossLanes(Rewriter& rewriter, const Draft& draft) {
  const std::optional<Lanes> lanes =
      LanesIfOneOf(rewriter, draft, {Function::kMaxPool, Function::kMinPool, Function::kArgMaxPool});
  if (!rewriter.has().permuted_stores || !lanes || lanes->inner > 1 || lanes->outer == 1) return kKeep;
  ValueId image = AsImage(rewriter, draft, lanes->length);
  if (rewriter.shape(image)[2] == 1) image = rewriter.AddReshape(image, SoftmaxImage(rewriter.shape(image)));
  // A cascade holds only some of its rows.
  const ir::Type type = rewriter.type(image);
  if (rewriter.PrefersLean(type.SizeBytes() / type.shape[1])) return kKeep;
  const ValueId columns = rewriter.AddTranspose(image, {0, 1, 3, 2});
  return rewriter.AddReshape(rewriter.AddReduce(columns, {2}, *draft.As<ir::Reduce>(), draft.type.element),
                             draft.type.shape);
}

Replacement ReduceByFactors(Rewriter& rewriter, const Draft& draft) {
  const std::optional<Lanes> lanes = LanesIfOneOf(rewriter, draft, {Function::kMaxPool, Function::kArgMaxPool});
  if (!lanes || lanes->inner > 1 || lanes->outer == 1) return kKeep;
  if (rewriter.Prefers(&Thrift::last_resort)) return kKeep;
  const ir::Reduce& op = *draft.As<ir::Reduce>();
  const ValueId image = AsImage(rewriter, draft, lanes->length);
  if (op.function == Function::kMaxPool) {
    if (WithoutSmallFactors(lanes->length) == lanes->length) return kKeep;
    const ValueId partial = MaximumByFactors(rewriter, image);
    return rewriter.AddReshape(rewriter.AddReduce(partial, {3}, op, draft.type.element), draft.type.shape);
  }
  if (SizeOf(rewriter.element(image)) > 1 || lanes->length > kMaxByteKeys) return kKeep;
  int64_t key_count = lanes->length;
  while (WithoutSmallFactors(key_count) > 1) ++key_count;
  const ValueId index =
      ArgMaxOfBytes(rewriter, image, key_count, std::bind_front(MaximumByFactors, std::ref(rewriter)));
  return rewriter.AddReshape(rewriter.AddConvert(index, {.stage = op.stage}, draft.type.element), draft.type.shape);
}

Replacement SumInTwoSteps(Rewriter& rewriter, const Draft& draft) {
  // A run is whole passes of the array, and about as long as there are runs.
  constexpr int64_t kRunStep = 32;
  const std::optional<Lanes> lanes = LanesIfOneOf(rewriter, draft, {Function::kSumPool});
  if (!lanes || lanes->length < 4 * kRunStep * kRunStep || !AccumulatorRange(rewriter, draft).Fits(kInt32))
    return kKeep;
  if (rewriter.Prefers(&Thrift::last_resort)) return kKeep;
  const ir::Reduce& op = *draft.As<ir::Reduce>();
  const int64_t length = lanes->length;
  const int64_t run = RoundUp(static_cast<int64_t>(std::sqrt(static_cast<double>(length))), kRunStep);
  const ValueId x = rewriter.AddReshape(draft.x(), {lanes->outer, length, lanes->inner});
  const auto sums = [&](int64_t first, int64_t count, int64_t each) {
    const ValueId runs = rewriter.AddReshape(rewriter.AddAxisSlice(x, 1, first, count * each),
                                             {lanes->outer, count, each, lanes->inner});
    return rewriter.AddReduce(runs, {2}, {op.function, op.input_zero_point}, kInt32);
  };
  std::vector<ValueId> parts = {sums(0, length / run, run)};
  if (length % run != 0) parts.push_back(sums(length / run * run, 1, length % run));
  const ValueId total = rewriter.AddReduce(rewriter.AddConcat(std::move(parts), 1), {1},
                                           {.function = op.function, .stage = op.stage}, draft.type.element);
  return rewriter.AddReshape(total, draft.type.shape);
}

}  // namespace markeb::passes
