// Softmax from reductions, tables and int32 arithmetic, and the steps that TOSA spells out in its place.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/legalize/signs.h"

namespace markeb::passes {
namespace {

// Where this many elements equal the maximum, every 8-bit result is the least of its type.
constexpr int64_t kVanishingDepth = 512;

class SoftmaxExpansion {
 public:
  SoftmaxExpansion(Rewriter& rewriter, ValueId x)
      : rewriter_(rewriter),
        image_(SoftmaxImage(rewriter.shape(x))),
        x_(rewriter.AddReshape(x, image_)),
        top_(rewriter.AddReduce(x_, {3}, {Function::kMaxPool}, rewriter.element(x))) {}

  ValueId OfBytes(const ir::Softmax& op, DataType output) {
    // On a large input, looking the terms up by themselves is faster, and no 32-bit map outlives the sums.
    const bool large = Product(image_) >= 4096 || rewriter_.PrefersLean(Product(image_) * SizeOf(kInt32));
    ValueId exp = large ? ValueId{} : LookUp(op.exponentials);
    const ValueId terms =
        large ? LookUp(SumTerms(op.exponentials)) : Op(Function::kShiftRight, exp, ir::Softmax::kSumBits);
    const ValueId total = RowSums(WithShortRows(terms, ir::Softmax::kLargestTerm));
    const ValueId zeros = rewriter_.AddUnary(total, {Function::kCountLeadingZeros}, kInt32);
    ValueId inverse = Reciprocal(Op(Function::kShiftLeft, total, Op(Function::kSub, zeros, 1)));

    const int64_t unshifted = 43 - 8 * SizeOf(output);
    ValueId shift;
    if (SizeOf(output) > 1 || image_[3] < kVanishingDepth) {
      shift = Op(Function::kSub, unshifted, zeros);
    } else {
      // So large a sum needs a shift above 31. Zero the reciprocal instead.
      shift = Cast(rewriter_, AddPlain(rewriter_, Function::kSub, unshifted, zeros, kInt8, {.max = 31}), kInt32);
      const ValueId small = AddPlain(rewriter_, Function::kSub, zeros, 3, kInt8, {.min = 0, .max = 1});
      inverse = Op(Function::kMul, inverse, Cast(rewriter_, small, kInt32));
    }
    if (large) exp = LookUp(op.exponentials);
    const ValueId product = Op(Function::kMul, exp, ForEachRow(inverse), 30);
    const auto least = static_cast<int32_t>(MinOf(output));
    if (SizeOf(output) == 1) {
      return AddPlain(rewriter_, Function::kShiftRight, product, ForEachRow(shift), output, {.zero_point = least});
    }
    return AddPlain(rewriter_, Function::kAdd, Op(Function::kShiftRight, product, ForEachRow(shift)), least, output);
  }

  ValueId OfInt16(const ir::Softmax& op) {
    const ValueId scaled = AddPlain(rewriter_, Function::kMul, Op(Function::kSub, x_, top_), op.scale.multiplier,
                                    kInt32, {.scale = {1, op.scale.shift}, .rounding = Rounding::kDouble});
    const ValueId exp = AddPlain(rewriter_, Function::kAdd, scaled, 32767, kInt16,
                                 {.lookup = Lookup::kInt16, .table = op.exponentials});
    const ValueId total = RowSums(exp);
    const ValueId zeros = rewriter_.AddUnary(total, {Function::kCountLeadingZeros}, kInt32);
    const ValueId normal = Op(Function::kShiftLeft, total, Op(Function::kSub, zeros, 1));
    const ValueId inverse = AddPlain(rewriter_, Function::kSub, normal, 3 << 29, kInt16,
                                     {.scale = {1, 14}, .lookup = Lookup::kInt16, .table = op.reciprocals});
    const ValueId shift = Op(Function::kSub, 31, zeros);
    const ValueId product = Op(Function::kMul, exp, ForEachRow(inverse));
    return AddPlain(rewriter_, Function::kShiftRight, product, ForEachRow(shift), kInt16, {.min = 0});
  }

 private:
  template <typename Lhs, typename Rhs>
  ValueId Op(Function function, Lhs lhs, Rhs rhs, int32_t shift = 0) {
    return AddPlain(rewriter_, function, lhs, rhs, kInt32, {.scale = {1, shift}});
  }
  ValueId ForEachRow(ValueId x) { return rewriter_.AddReshape(x, {1, image_[1], image_[2], 1}); }
  ValueId RowSums(ValueId x) {
    return rewriter_.AddReshape(rewriter_.AddPool(x, {Function::kDepthSum}, kInt32), {1, image_[1], 1, image_[2]});
  }

  // Rows whose sums fit 32 bits, and are those of `terms` until every 8-bit result vanishes.
  ValueId WithShortRows(ValueId terms, int64_t largest_term) {
    constexpr int64_t kEnough = kVanishingDepth * ir::Softmax::kLargestTerm;
    const int64_t depth = rewriter_.shape(terms)[3];
    const int64_t most = INT32_MAX / largest_term;
    if (depth <= most) return terms;
    std::vector<ValueId> sums;
    for (int64_t first = 0; first < depth; first += most) {
      const ValueId part = rewriter_.AddAxisSlice(terms, 3, first, std::min(most, depth - first));
      sums.push_back(rewriter_.AddPool(part, {Function::kDepthSum}, kInt32));
    }
    const ValueId joined = rewriter_.AddConcat(std::move(sums), 3);
    return WithShortRows(rewriter_.AddConvert(joined, {.stage = {.max = kEnough}}, kInt32), kEnough);
  }

  // By each element's distance below its row's maximum.
  ValueId LookUp(std::vector<int32_t> table) {
    return AddPlain(rewriter_, Function::kSub, x_, top_, kInt32,
                    {.zero_point = 127, .lookup = Lookup::kInt8ToInt32, .table = std::move(table)});
  }

  static std::vector<int32_t> SumTerms(std::vector<int32_t> exps) {
    for (int32_t& exp : exps) exp = static_cast<int32_t>(Rescale(exp, {1, ir::Softmax::kSumBits}, Rounding::kNatural));
    return exps;
  }

  // As ir::NewtonReciprocal. The result is at most 2^30, so its products fit 32 bits.
  ValueId Reciprocal(ValueId x) {
    ValueId guess = Op(Function::kAdd, Op(Function::kMul, x, ir::kNewtonSlope, 31), ir::kNewtonBias);
    for (int step = 0; step < ir::kNewtonSteps; ++step) {
      const ValueId error = Op(Function::kSub, 1 << 29, Op(Function::kMul, guess, x, 31));
      guess = Op(Function::kAdd, guess, Op(Function::kMul, Op(Function::kMul, guess, error, 31), 4));
    }
    return guess;
  }

  Rewriter& rewriter_;
  const Dims image_;
  const ValueId x_;
  const ValueId top_;
};

}  // namespace

Replacement ExpandSoftmax(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Softmax>();
  if (op == nullptr) return kKeep;
  SoftmaxExpansion softmax(rewriter, draft.x());
  const bool bytes = SizeOf(rewriter.element(draft.x())) == 1;
  return rewriter.AddReshape(bytes ? softmax.OfBytes(*op, draft.type.element) : softmax.OfInt16(*op), draft.type.shape);
}

Replacement GuardLeadingZeros(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Elementwise>();
  if (op == nullptr || op->function != Function::kCountLeadingZeros) return kKeep;
  const ValueId x = Cast(rewriter, draft.x(), kInt32, op->lhs.zero_point);
  if (IsPositiveSum(rewriter, x)) return kKeep;
  // 1 has 31 leading zeros, where a negative value has none and 0 has 32.
  const ValueId sign = rewriter.AddConvert(x, {}, kInt8);
  const ValueId count = rewriter.AddUnary(AddPlain(rewriter, Function::kMax, x, 1, kInt32), {op->function}, kInt32);
  return AddPlain(rewriter, Function::kAdd, count, BySign(rewriter, sign, -31, 1, 0), draft.type.element, op->stage);
}

Replacement UnwrapNormalization(Rewriter& rewriter, const Draft& draft) {
  if (!IsPlainInt32(rewriter, draft, Function::kShiftLeft) || draft.type.element != kInt32) return kKeep;
  const bool wraps = *ir::StageOf(draft.op) == OutputStage{.wrap = true};
  return wraps && Normalizes(rewriter, draft.x(), draft.operands[1]) ? rewriter.Add(Restaged(draft, {}, kInt32))
                                                                     : kKeep;
}

}  // namespace markeb::passes
