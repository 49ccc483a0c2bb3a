#include "passes/queries.h"

#include <algorithm>

namespace markeb::passes {

bool IsRearrangement(const ir::Op& op) {
  return std::holds_alternative<ir::Reshape>(op) || std::holds_alternative<ir::Slice>(op) ||
         std::holds_alternative<ir::Concat>(op) || std::holds_alternative<ir::Transpose>(op) ||
         std::holds_alternative<ir::Reverse>(op) || std::holds_alternative<ir::Broadcast>(op);
}

void EvaluateBackwards(const Rewriter& rewriter, const std::vector<ValueId>& steps,
                       std::map<ValueId, int64_t>& values) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const ir::Node& node = rewriter.NodeOf(*step);
    values[*step] = ir::ApplyPointwise(node.op, values[node.operands.front()], values[node.operands.back()],
                                       rewriter.element(node.operands[0]), rewriter.element(*step));
  }
}

const Filter* FilterOf(const ir::Op& op) {
  if (const auto* conv = std::get_if<ir::Conv>(&op)) return conv->filter.get();
  const auto* transposed = std::get_if<ir::TransposeConv>(&op);
  return transposed ? transposed->filter.get() : nullptr;
}

int32_t InputZeroPoint(const ir::Op& op) {
  return std::visit(
      [](const auto& alternative) -> int32_t {
        if constexpr (requires { alternative.input_zero_point; }) return alternative.input_zero_point;
        return 0;
      },
      op);
}

std::optional<Scale> UniformScale(const ir::Op& op) {
  const Filter* filter = FilterOf(op);
  if (filter == nullptr) return ir::StageOf(op)->scale;
  const std::vector<Scale>& scales = filter->scales;
  if (!std::equal(scales.begin() + 1, scales.end(), scales.begin())) return std::nullopt;
  return scales[0];
}

std::optional<int64_t> WholeFactor(const InputStage& stage) {
  const int64_t numerator = int64_t{stage.scale.multiplier} << stage.left_shift;
  if (stage.scale.shift > 62 || numerator % (int64_t{1} << stage.scale.shift) != 0) return std::nullopt;
  return numerator >> stage.scale.shift;
}

std::optional<int64_t> UniformValue(const Rewriter& rewriter, ValueId x) {
  const auto* constant = rewriter.Producer<ir::Constant>(x);
  if (constant == nullptr || constant->data->empty()) return std::nullopt;
  const Bytes& data = *constant->data;
  if (!std::equal(data.begin() + SizeOf(rewriter.element(x)), data.end(), data.begin())) return std::nullopt;
  return LoadElement(rewriter.element(x), data.data());
}

bool TakesZeroPoint(const Rewriter& rewriter, DataType type, int64_t zero_point) {
  if (zero_point == 0) return true;
  return 8 * SizeOf(type) <= rewriter.has().zero_point_bits && Interval::Of(type).Contains(zero_point);
}

bool IsPlainInt32(const Rewriter& rewriter, const Draft& draft, Function function) {
  const auto* op = draft.As<ir::Elementwise>();
  return op != nullptr && op->function == function && rewriter.element(draft.x()) == kInt32 &&
         op->lhs == InputStage{} && op->rhs == InputStage{};
}

bool IsPlainReduction(const Rewriter& rewriter, ValueId x, Function function) {
  const auto* reduce = rewriter.Producer<ir::Reduce>(x);
  return reduce != nullptr && reduce->function == function && reduce->input_zero_point == 0 &&
         reduce->stage == OutputStage{};
}

bool ShiftsByOneAmount(const Rewriter& rewriter, const Draft& draft) {
  return UniformValue(rewriter, draft.operands[1]) && IsUnit(ir::StageOf(draft.op)->scale) &&
         rewriter.shape(draft.x()) == draft.type.shape;
}

}  // namespace markeb::passes
