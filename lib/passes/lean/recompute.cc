//   v = depthwise(conv(x))            s = excite(mean(depthwise(conv(x))))
//   y = v * excite(mean(v))           y = depthwise(conv(x)) * s
#include <algorithm>

#include "passes/lean/rules.h"
#include "passes/queries.h"

namespace markeb::passes {
namespace {

// Nodes that are computed again, and nodes between the reduction and its use.
constexpr size_t kLongestRepeat = 6;
constexpr int kLongestDetour = 16;

// The one operand that is no constant, or kKeep.
ValueId SoleSource(const Rewriter& rewriter, ValueId x) {
  ValueId source;
  for (const ValueId operand : rewriter.NodeOf(x).operands) {
    if (rewriter.Producer<ir::Constant>(operand) != nullptr || operand == source) continue;
    if (source.valid()) return kKeep;
    source = operand;
  }
  return source;
}

// Whether `x` comes from a reduction of all the pixels of `map`.
bool ComesFromReduction(const Rewriter& rewriter, ValueId x, ValueId map) {
  for (int steps = 0; steps < kLongestDetour; ++steps) {
    const std::vector<ValueId>& operands = rewriter.NodeOf(x).operands;
    if (operands.empty()) break;
    if (operands[0] == map) return rewriter.type(x).Elements() == rewriter.shape(map).back();
    x = rewriter.Producer<ir::Constant>(operands[0]) != nullptr ? operands.back() : operands[0];
  }
  return false;
}

// The nodes that make `map` from the smallest value before it, from the last back.
std::vector<ValueId> StepsToRepeat(const Rewriter& rewriter, ValueId map) {
  std::vector<ValueId> steps;
  size_t best_count = 0;
  int64_t least_bytes = rewriter.type(map).SizeBytes() / 2;
  for (ValueId x = map; steps.size() < kLongestRepeat;) {
    const ir::Op& op = rewriter.NodeOf(x).op;
    const bool slides = std::holds_alternative<ir::Conv>(op) || std::holds_alternative<ir::Pad>(op) || IsPointwise(op);
    if (!slides || !SoleSource(rewriter, x).valid() || (x != map && rewriter.Readers(x) > 2)) break;
    steps.push_back(x);
    x = SoleSource(rewriter, x);
    if (rewriter.type(x).SizeBytes() > least_bytes) continue;
    least_bytes = rewriter.type(x).SizeBytes() / 2;
    best_count = steps.size();
  }
  steps.resize(best_count);
  return steps;
}

}  // namespace

Replacement RecomputeAfterReduction(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Elementwise>() || draft.operands.size() != 2) return kKeep;
  for (size_t slot = 0; slot < 2; ++slot) {
    const ValueId map = draft.operands[slot];
    if (rewriter.Readers(map) != 2 || rewriter.shape(map).size() < 3 ||
        !ComesFromReduction(rewriter, draft.operands[1 - slot], map))
      continue;
    const std::vector<ValueId> steps = StepsToRepeat(rewriter, map);
    if (steps.empty() || !rewriter.PrefersLean(rewriter.type(map).SizeBytes())) continue;
    const int reader = rewriter.source_op();
    ValueId again = SoleSource(rewriter, steps.back());
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      Draft copy = rewriter.DraftOf(*step);
      std::ranges::replace(copy.operands, SoleSource(rewriter, *step), again);
      rewriter.set_source_op(rewriter.NodeOf(*step).source_op);
      again = rewriter.Add(std::move(copy));
    }
    Draft late = draft;
    late.operands[slot] = again;
    rewriter.set_source_op(reader);
    return rewriter.Add(std::move(late));
  }
  return kKeep;
}

}  // namespace markeb::passes
