// Products that the MAC array makes faster than the output stage does.
#include <algorithm>

#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/speed/rules.h"
#include "weights/plain_stream.h"

namespace markeb::passes {
namespace {

// A plain weight has a sign and 7 bits, so each element becomes two or three, and the other matrix is repeated to
// match.
Replacement AsStreamedWeights(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::MatMul>();
  if (op == nullptr || op->sign_magnitude) return kKeep;
  const ValueId lhs = draft.operands[0];
  const ValueId rhs = draft.operands[1];
  if (SizeOf(rewriter.element(lhs)) != 1 || SizeOf(rewriter.element(rhs)) != 1 ||
      !Interval::Of(rewriter.element(lhs)).Contains(op->lhs_zero_point) ||
      !Interval::Of(rewriter.element(rhs)).Contains(op->rhs_zero_point) || rewriter.Producer<ir::Constant>(lhs) ||
      rewriter.Producer<ir::Constant>(rhs)) {
    return kKeep;
  }
  constexpr int64_t kMost = weights::kMaxPlainWeight;
  const int64_t terms = CeilDiv((Interval::Of(rewriter.element(rhs)) - op->rhs_zero_point).Magnitude(), kMost);
  const int64_t real_depth = terms * rewriter.shape(lhs)[2];
  // At least the first weight is a spare one.
  const int64_t depth = RoundUp(real_depth + 1, weights::kPlainInputBlock);
  const int64_t most_outputs = RoundDown(weights::kMaxPlainCount * rewriter.npu().cores / depth, kBrickDepth);
  if (most_outputs == 0) return kKeep;

  const ValueId repeated = rewriter.AddConcat(std::vector(terms, lhs), 2);
  const ValueId input = rewriter.AddPad(repeated, {0, 0, depth - real_depth}, {0, 0, 0}, op->lhs_zero_point);
  const int64_t outputs = draft.type.shape[2];
  std::vector<ValueId> products;
  for (int64_t first = 0; first < outputs; first += most_outputs) {
    const int64_t count = std::min(most_outputs, outputs - first);
    const ValueId rows = rewriter.AddAxisSlice(rhs, 1, first, count);
    std::vector<ValueId> codes;
    for (int64_t term = 0; term < terms; ++term) {
      codes.push_back(rewriter.Add(TableDraft(rewriter, rows, kUint8, [&](int64_t stored) {
        const auto within = [&](int64_t bound) { return std::clamp(stored - op->rhs_zero_point, -bound, bound); };
        return weights::CodeOf(static_cast<int>(within((term + 1) * kMost) - within(term * kMost)));
      })));
    }
    const ValueId padded = rewriter.AddPad(rewriter.AddConcat(std::move(codes), 2), {0, 0, depth - real_depth},
                                           {0, RoundUp(count, kBrickDepth) - count, 0}, weights::CodeOf(0));
    const ir::MatMul streamed{op->lhs_zero_point, 0, op->stage, /*sign_magnitude=*/true};
    products.push_back(
        rewriter.AddAxisSlice(rewriter.AddMatMul(input, padded, streamed, draft.type.element), 2, 0, count));
  }
  return rewriter.AddConcat(std::move(products), 2);
}

}  // namespace

Replacement MultiplyByStreamedWeights(Rewriter& rewriter, const Draft& draft) {
  MARKEB_ASSIGN_OR_RETURN(const ValueId streamed, AsStreamedWeights(rewriter, draft));
  const std::optional<int64_t> price = streamed.valid() ? PriceOf(rewriter, draft, AsStreamedWeights) : std::nullopt;
  if (!price) return kKeep;
  // The output stage makes at most one product a cycle for this many MACs. So a large elementwise form need not be
  // built.
  constexpr int64_t kMacsPerProduct = 64;
  const int64_t products = draft.type.Elements() * rewriter.shape(draft.x())[2];
  const bool is_cheaper = products * kMacsPerProduct / rewriter.npu().macs > *price ||
                          PriceOf(rewriter, draft).value_or(INT64_MAX) > *price;
  return is_cheaper && !rewriter.Prefers(&Thrift::last_resort) ? streamed : kKeep;
}

Replacement MultiplyByDepthwise(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Elementwise>();
  if (op == nullptr || op->function != Function::kMul) return kKeep;
  const size_t side = rewriter.Producer<ir::Constant>(draft.operands[1]) != nullptr ? 1 : 0;
  const ValueId x = draft.operands[1 - side];
  const auto* constant = rewriter.Producer<ir::Constant>(draft.operands[side]);
  const ir::Type factors = rewriter.type(draft.operands[side]);
  if (constant == nullptr || SizeOf(factors.element) != 1 || SizeOf(draft.type.element) > 2 || factors.shape.empty() ||
      factors.Elements() != factors.shape.back() || rewriter.shape(x) != draft.type.shape) {
    return kKeep;
  }
  // Only an elementwise operation can write over its input.
  if (rewriter.Prefers(&Thrift::keeps_cascades)) return kKeep;
  const Dims values = ir::ElementsOf(*constant, factors.element);
  const int32_t zero_point = (side == 1 ? op->rhs : op->lhs).zero_point;
  Filter filter = UniformFilter(draft.type.shape.back(), 1, 1, 1, 0, op->stage.scale);
  for (size_t channel = 0; channel < filter.values.size(); ++channel)
    filter.values[channel] = static_cast<int16_t>(values[channel % values.size()] - zero_point);
  ir::Conv conv{.depthwise = true,
                .input_zero_point = (side == 1 ? op->lhs : op->rhs).zero_point,
                .filter = Share(std::move(filter)),
                .stage = op->stage};
  conv.stage.scale = {};
  const Dims image = ImageShape(draft.type.shape);
  const Draft depthwise{std::move(conv), {rewriter.AddReshape(x, image)}, {draft.type.element, image}};
  return IsPrimitive(rewriter, depthwise) ? rewriter.AddReshape(rewriter.Add(depthwise), draft.type.shape) : kKeep;
}

}  // namespace markeb::passes
