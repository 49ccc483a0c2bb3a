// Matrix products: a constant operand becomes weights, and an NPU without them multiplies and sums elementwise.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

bool CanBeWeights(Rewriter& rewriter, ValueId x, int32_t zero_point) {
  if (!rewriter.Producer<ir::Constant>(x)) return false;
  return (rewriter.RangeOf(x) - zero_point).Within({-255, 255});
}

Replacement MultiplyByWeights(Rewriter& rewriter, const Draft& draft) {
  const ir::MatMul& op = *draft.As<ir::MatMul>();
  const Dims rhs = rewriter.shape(draft.operands[1]);
  MARKEB_RETURN_IF_ERROR(CheckPieces(rhs[0], "a product with so many constant matrices"));
  const Dims values =
      ir::ElementsOf(*rewriter.Producer<ir::Constant>(draft.operands[1]), rewriter.element(draft.operands[1]));
  const Dims& out = draft.type.shape;
  const int64_t batches_each = out[0] / rhs[0];
  std::vector<ValueId> products;
  for (int64_t batch = 0; batch < rhs[0]; ++batch) {
    Filter filter = UniformFilter(rhs[1], 1, 1, rhs[2], 0, op.stage.scale);
    for (size_t i = 0; i < filter.values.size(); ++i) {
      filter.values[i] = static_cast<int16_t>(values[batch * filter.values.size() + i] - op.rhs_zero_point);
    }
    ir::Conv conv{.input_zero_point = op.lhs_zero_point, .filter = Share(std::move(filter)), .stage = op.stage};
    conv.stage.scale = {};
    const ValueId rows = rewriter.AddAxisSlice(draft.x(), 0, batch, batches_each);
    const ValueId image = rewriter.AddReshape(rows, PixelGrid(rewriter, batches_each * out[1], rhs[2]));
    const ValueId product = rewriter.AddConv(image, std::move(conv), draft.type.element);
    products.push_back(rewriter.AddReshape(product, {batches_each, out[1], out[2]}));
  }
  return rewriter.AddConcat(std::move(products), 0);
}

// Where an elementwise operation broadcasts only one operand, each takes one row of the shorter matrix.
Replacement MultiplyElementwise(Rewriter& rewriter, const Draft& draft) {
  // Below this many products in a row, expanding one operand costs less than an operation for each row.
  constexpr int64_t kProductsWorthAnOperation = 512;
  const ir::MatMul& op = *draft.As<ir::MatMul>();
  if (!AccumulatorRange(rewriter, draft).Fits(kInt32)) return MultiplyByDigits(rewriter, draft);
  const Dims& out = draft.type.shape;
  const int64_t depth = rewriter.shape(draft.x())[2];
  ValueId operands[] = {
      rewriter.AddReshape(draft.x(), {out[0], out[1], 1, depth}),
      rewriter.AddReshape(draft.operands[1], {rewriter.shape(draft.operands[1])[0], 1, out[2], depth})};
  ir::Elementwise multiply{Function::kMul, {op.lhs_zero_point}, {op.rhs_zero_point}};
  if (rewriter.element(operands[0]) != rewriter.element(operands[1])) {
    operands[0] = Cast(rewriter, operands[0], kInt32, op.lhs_zero_point);
    operands[1] = Cast(rewriter, operands[1], kInt32, op.rhs_zero_point);
    multiply.lhs = multiply.rhs = {};
  }
  const auto sum_of_products = [&](ValueId lhs, ValueId rhs) {
    return rewriter.AddReduce(rewriter.AddBinary(lhs, rhs, multiply, kInt32), {3}, {.stage = op.stage},
                              draft.type.element);
  };
  const size_t axis = out[1] <= out[2] || rewriter.shape(operands[1])[0] < out[0] ? 1 : 2;
  const bool few = draft.type.Elements() / out[axis] * depth < kProductsWorthAnOperation;
  if (rewriter.has().two_way_broadcast || few || out[axis] > kMaxPieces) {
    return rewriter.AddReshape(sum_of_products(operands[0], operands[1]), out);
  }
  std::vector<ValueId> lines;
  for (int64_t line = 0; line < out[axis]; ++line) {
    const ValueId one = rewriter.AddAxisSlice(operands[axis - 1], axis, line, 1);
    lines.push_back(axis == 1 ? sum_of_products(one, operands[1]) : sum_of_products(operands[0], one));
  }
  return rewriter.AddReshape(rewriter.AddConcat(std::move(lines), axis), out);
}

}  // namespace

Replacement LegalizeMatMul(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::MatMul>();
  if (op == nullptr || op->sign_magnitude) return kKeep;
  const ValueId lhs = draft.operands[0];
  const ValueId rhs = draft.operands[1];
  const DataType input = rewriter.element(lhs);
  const bool native = rewriter.has().matmul && input == rewriter.element(rhs) && input != kUint16 &&
                      TakesZeroPoint(rewriter, input, op->lhs_zero_point) &&
                      TakesZeroPoint(rewriter, input, op->rhs_zero_point) && rewriter.shape(lhs)[2] <= target::kMaxAxis;
  if (CanBeWeights(rewriter, rhs, op->rhs_zero_point)) return MultiplyByWeights(rewriter, draft);
  if (native) return kKeep;
  if (CanBeWeights(rewriter, lhs, op->lhs_zero_point) && rewriter.shape(lhs)[0] == rewriter.shape(rhs)[0]) {
    const ir::MatMul swapped{op->rhs_zero_point, op->lhs_zero_point, op->stage};
    return rewriter.AddTranspose(rewriter.AddMatMul(rhs, lhs, swapped, draft.type.element), {0, 2, 1});
  }
  return MultiplyElementwise(rewriter, draft);
}

}  // namespace markeb::passes
