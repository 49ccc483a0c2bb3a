#include "passes/legalize/signs.h"

#include <map>

#include "passes/queries.h"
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

// If `x` is widened data less its maximum, which has the shape `reduced`, the number of values it can take; else 0.
int64_t CountDistances(const Rewriter& rewriter, ValueId x, const Dims& reduced) {
  if (!IsPlainFunction(rewriter, x, Function::kSub)) return 0;
  const ValueId data = rewriter.OperandOf(x, 0);
  const ValueId top = rewriter.OperandOf(x, 1);
  const auto* widening = rewriter.Producer<ir::Convert>(data);
  if (!IsPlainReduction(rewriter, top, Function::kMaxPool) || rewriter.OperandOf(top) != data ||
      rewriter.shape(top) != reduced || widening == nullptr ||
      widening->stage != OutputStage{.rounding = widening->stage.rounding}) {
    return 0;
  }
  const int64_t bytes = SizeOf(rewriter.element(rewriter.OperandOf(data)));
  return bytes <= 2 ? int64_t{1} << (8 * bytes) : 0;
}

bool IsNormalized(const Rewriter& rewriter, ValueId x) {
  return IsPlainFunction(rewriter, x, Function::kShiftLeft) &&
         Normalizes(rewriter, rewriter.OperandOf(x, 0), rewriter.OperandOf(x, 1));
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
               (IsPointwise(rewriter.NodeOf(value).op) || rewriter.Producer<ir::Reshape>(value))) {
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

bool IsPositiveSum(const Rewriter& rewriter, ValueId x) {
  constexpr size_t kMostSteps = 24;
  if (!IsPlainReduction(rewriter, x, Function::kSumPool)) return false;
  const ValueId term = rewriter.OperandOf(x);
  std::map<ValueId, int64_t> values = {{term, 0}};
  std::vector<ValueId> steps;  // Readers come first.
  ValueId distance;
  int64_t distances = 0;
  for (auto next = values.end(); next != values.begin();) {
    const ValueId value = (--next)->first;
    if (const std::optional<int64_t> constant = UniformValue(rewriter, value)) {
      next->second = *constant;
    } else if (const int64_t count = CountDistances(rewriter, value, rewriter.shape(x)); count > 0 && distances == 0) {
      distance = value;
      distances = count;
    } else if (steps.size() < kMostSteps && IsPointwise(rewriter.NodeOf(value).op)) {
      steps.push_back(value);
      for (ValueId operand : rewriter.NodeOf(value).operands) values.emplace(operand, 0);
    } else {
      return false;
    }
  }
  for (int64_t below = 0; below < distances; ++below) {
    values[distance] = -below;
    EvaluateBackwards(rewriter, steps, values);
    if (values[term] < (below == 0 ? 1 : 0)) return false;
  }
  return distances > 0;
}

bool Normalizes(const Rewriter& rewriter, ValueId x, ValueId amount) {
  const auto operand = [&](ValueId of, size_t i) { return BeforeReshapes(rewriter, rewriter.OperandOf(of, i)); };
  // With one shape throughout, each element meets its own count.
  if (rewriter.shape(amount) != rewriter.shape(x)) return false;
  amount = BeforeReshapes(rewriter, amount);
  if (!IsPlainFunction(rewriter, amount, Function::kSub) || UniformValue(rewriter, operand(amount, 1)) != 1)
    return false;
  const ValueId zeros = operand(amount, 0);
  return IsPlainFunction(rewriter, zeros, Function::kCountLeadingZeros) &&
         operand(zeros, 0) == BeforeReshapes(rewriter, x);
}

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
