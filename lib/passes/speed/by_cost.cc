#include "passes/speed/by_cost.h"

#include "passes/pipeline.h"
#include "schedule/rough_cost.h"

namespace markeb::passes {
namespace {

ir::Graph Alone(const Rewriter& rewriter, const Draft& draft) {
  ir::Builder builder;
  int tensors = 0;
  std::vector<ValueId> operands;
  for (const ValueId x : draft.operands) {
    const auto* constant = rewriter.Producer<ir::Constant>(x);
    operands.push_back(constant != nullptr ? builder.Add(*constant, {}, rewriter.type(x))
                                           : builder.Bind(builder.AddInput(rewriter.type(x)), tensors++, ""));
  }
  builder.AddOutput(builder.Bind(builder.Add(draft.op, std::move(operands), draft.type), tensors, ""));
  return builder.Finish();
}

}  // namespace

std::optional<int64_t> PriceOf(const Rewriter& rewriter, const Draft& draft, Rule form) {
  ir::Graph graph = Alone(rewriter, draft);
  if (form != nullptr && !Rewriter::Run(graph, {&form, 1}, rewriter.target(), {}).value_or(false)) return std::nullopt;
  const StatusOr<ir::Graph> primitive = Expand(std::move(graph), rewriter.target());
  if (!primitive.ok()) return std::nullopt;
  const StatusOr<int64_t> price = schedule::RoughPrice(*primitive, rewriter.target());
  return price.ok() ? std::optional(*price) : std::nullopt;
}

Replacement Cheapest(Rewriter& rewriter, const Draft& draft, std::span<const Rule> forms) {
  ValueId best = kKeep;
  std::optional<int64_t> least;
  for (const Rule form : forms) {
    const ValueId value = form(rewriter, draft).value_or(kKeep);
    const std::optional<int64_t> price = value.valid() ? PriceOf(rewriter, draft, form) : std::nullopt;
    if (!price) continue;
    if (!least) least = PriceOf(rewriter, draft).value_or(INT64_MAX);
    if (*price >= *least) continue;
    best = value;
    least = price;
  }
  return best;
}

}  // namespace markeb::passes
