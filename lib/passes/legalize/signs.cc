#include "passes/legalize/signs.h"

#include <map>

#include "passes/emit.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

ValueId BeforeReshapes(const Rewriter& rewriter, ValueId x) {
  while (rewriter.Producer<ir::Reshape>(x) != nullptr) x = rewriter.OperandOf(x);
  return x;
}

// Whether `x` is `function` of the stored integers, with no output stage but a shift by at most `most_shift`.
bool IsPlainFunction(const Rewriter& rewriter, ValueId x, Function function, int32_t most_shift = 0) {
  const auto* op = rewriter.Producer<ir::Elementwise>(x);
  return op != nullptr && op->function == function && rewriter.element(x) == kInt32 && op->lhs == InputStage{} &&
         op->rhs == InputStage{} && op->stage.scale.shift <= most_shift &&
         op->stage == OutputStage{.scale = {1, op->stage.scale.shift}};
}

// Whether `x` is t << (CLZ(t) - 1), and so from 2^30 to 2^31.
bool IsNormalized(const Rewriter& rewriter, ValueId x) {
  const auto operand = [&](ValueId of, size_t i) { return BeforeReshapes(rewriter, rewriter.OperandOf(of, i)); };
  if (!IsPlainFunction(rewriter, x, Function::kShiftLeft)) return false;
  const ValueId amount = operand(x, 1);
  if (!IsPlainFunction(rewriter, amount, Function::kSub) || UniformValue(rewriter, operand(amount, 1)) != 1)
    return false;
  const ValueId zeros = operand(amount, 0);
  return IsPlainFunction(rewriter, zeros, Function::kCountLeadingZeros) && operand(zeros, 0) == operand(x, 0) &&
         rewriter.type(zeros).Elements() == rewriter.type(x).Elements();
}

// Newton's reciprocal reads its argument many times, so ranges stay tight only over a small part of the arguments.
bool IsNeverNegativeByParts(Rewriter& rewriter, ValueId x) {
  constexpr size_t kMostValues = 128;
  constexpr int64_t kPart = 1 << 24;
  std::map<ValueId, Interval> ranges = {{x, {}}};
  std::vector<ValueId> steps;  // Readers come first.
  ValueId argument;
  for (auto next = ranges.end(); next != ranges.begin();) {
    const ValueId value = (--next)->first;
    next->second = rewriter.RangeOf(value);
    // With the same number of elements throughout, each result depends on one element of the argument.
    if (rewriter.type(value).Elements() != rewriter.type(x).Elements()) continue;
    if (!argument.valid() && IsNormalized(rewriter, value)) {
      argument = value;
    } else if (next->second.min < 0 &&
               (rewriter.Producer<ir::Elementwise>(value) || rewriter.Producer<ir::Convert>(value) ||
                rewriter.Producer<ir::Reshape>(value))) {
      if (ranges.size() > kMostValues) return false;
      steps.push_back(value);
      for (ValueId operand : rewriter.NodeOf(value).operands) ranges.emplace(operand, Interval{});
    }
  }
  if (!argument.valid()) return false;
  for (int64_t least = 1 << 30; least <= MaxOf(kInt32); least += kPart) {
    ranges[argument] = {least, least + kPart - 1};
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const std::vector<ValueId>& operands = rewriter.NodeOf(*step).operands;
      const Interval first = ranges[operands.front()];
      ranges[*step] =
          rewriter.Producer<ir::Reshape>(*step) ? first : RangeGiven(rewriter, *step, first, ranges[operands.back()]);
    }
    if (ranges[x].min < 0) return false;
  }
  return true;
}

}  // namespace

bool IsNeverNegative(Rewriter& rewriter, ValueId x) {
  if (rewriter.RangeOf(x).min >= 0) return true;
  x = BeforeReshapes(rewriter, x);
  if (!IsPlainFunction(rewriter, x, Function::kMul, 63)) return false;
  const std::vector<ValueId>& factors = rewriter.NodeOf(x).operands;
  return std::all_of(factors.begin(), factors.end(), [&](ValueId factor) {
    return rewriter.RangeOf(factor).min >= 0 || IsNeverNegativeByParts(rewriter, factor);
  });
}

}  // namespace markeb::passes
