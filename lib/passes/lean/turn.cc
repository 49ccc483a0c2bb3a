//   conv 1x3 of [1,1,8000,16]   becomes   conv 3x1 of [1,8000,1,16], between transposes that cancel or cost nothing
#include "passes/idioms.h"
#include "passes/lean/rules.h"
#include "passes/optimize/rules.h"

namespace markeb::passes {
namespace {

Dims Turn() { return {0, 2, 1, 3}; }

bool IsTurn(const ir::Transpose* transpose) { return transpose != nullptr && transpose->permutation == Turn(); }

bool Slides(const ir::Op& op, const Dims& input) {
  const auto* pool = std::get_if<ir::Pool>(&op);
  // The position of a maximum is found along a row only.
  const bool slides = FilterOf(op) != nullptr || std::holds_alternative<ir::Resize>(op) ||
                      (pool != nullptr && pool->function != Function::kArgMaxPool);
  return slides && input.size() == 4 && input[1] * input[2] > 1;
}

bool IsWide(const ir::Op& op, const Dims& input) { return Slides(op, input) && input[2] >= 4 * input[1]; }

std::shared_ptr<const Filter> Turned(const std::shared_ptr<const Filter>& filter) {
  const Filter& old = *filter;
  if (old.height * old.width == 1) return filter;
  Filter turned = Blanked(old, old.width, old.height, old.input_depth);
  auto from = old.values.begin();
  for (int64_t output = 0; output < old.output_depth; ++output) {
    for (int64_t y = 0; y < old.height; ++y) {
      for (int64_t x = 0; x < old.width; ++x, from += old.input_depth)
        std::copy_n(from, old.input_depth,
                    &turned.values[((output * old.width + x) * old.height + y) * old.input_depth]);
    }
  }
  return Share(std::move(turned));
}

ValueId AddTurned(Rewriter& rewriter, const Draft& draft) {
  const ValueId x = draft.x();
  Draft turned = draft;
  turned.operands[0] =
      IsTurn(rewriter.Producer<ir::Transpose>(x)) ? rewriter.OperandOf(x) : rewriter.AddTranspose(x, Turn());
  std::swap(turned.type.shape[1], turned.type.shape[2]);
  std::visit(
      [](auto& op) {
        if constexpr (requires { op.window; }) std::swap(op.window.y, op.window.x);
        if constexpr (requires { op.filter; }) op.filter = Turned(op.filter);
        if constexpr (requires { op.y; }) std::swap(op.y, op.x);
      },
      turned.op);
  return rewriter.AddTranspose(rewriter.Add(std::move(turned)), Turn());
}

}  // namespace

bool IsWideWindow(const ir::Graph& graph, const ir::Node& node) {
  return !node.operands.empty() && IsWide(node.op, graph.type(node.operands[0]).shape);
}

Replacement TurnWideMaps(Rewriter& rewriter, const Draft& draft) {
  if (draft.operands.empty()) return kKeep;
  const ValueId x = draft.x();
  if (!IsWide(draft.op, rewriter.shape(x))) return SinkTransposeIf(IsTurn, rewriter, draft);
  if (!rewriter.PrefersLean(std::max(rewriter.type(x).SizeBytes(), draft.type.SizeBytes()))) return kKeep;
  return AddTurned(rewriter, draft);
}

Replacement TurnAllMaps(Rewriter& rewriter, const Draft& draft) {
  if (draft.operands.empty()) return kKeep;
  return Slides(draft.op, rewriter.shape(draft.x())) ? AddTurned(rewriter, draft)
                                                     : SinkTransposeIf(IsTurn, rewriter, draft);
}

}  // namespace markeb::passes
