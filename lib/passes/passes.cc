#include "passes/passes.h"

#include "passes/legalize/rules.h"

namespace markeb::passes {
namespace {

Status LegalizeInPlace(ir::Graph& graph, const target::Npu& npu, const Context& context) {
  constexpr int kMaxRounds = 100;
  for (int round = 0; round < kMaxRounds; ++round) {
    MARKEB_ASSIGN_OR_RETURN(const bool changed, Rewriter::Run(graph, kLegalizingRules, npu, context));
    if (!changed) return OkStatus();
  }
  return Unsupported("no form that this NPU runs was found in %d steps", kMaxRounds);
}

}  // namespace

StatusOr<ir::Graph> Legalize(const ir::Graph& graph, const target::Target& target, const Context& context) {
  ir::Graph result = graph;
  MARKEB_RETURN_IF_ERROR(LegalizeInPlace(result, target.npu, context));
  return result;
}

StatusOr<ir::Graph> Optimize(const ir::Graph& graph, const target::Target& target, const Context& context) {
  return Legalize(graph, target, context);
}

}  // namespace markeb::passes
