#include "passes/speed/cheap_add.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "ir/scalar.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

constexpr int64_t kLargestFactor = 0xFFFF;
constexpr int kByteValues = 256;

double RealOf(Scale scale, int left_shift = 0) { return std::ldexp(scale.multiplier, left_shift - scale.shift); }
double FactorOf(const InputStage& stage) { return RealOf(stage.scale, stage.left_shift); }

// Pairs of whole numbers in ever closer ratio to `lhs` : `rhs`.
std::vector<std::array<int64_t, 2>> Convergents(double lhs, double rhs) {
  std::vector<std::array<int64_t, 2>> pairs;
  std::array<int64_t, 2> older = {0, 1};
  std::array<int64_t, 2> newer = {1, 0};
  double rest = lhs / rhs;
  while (true) {
    const auto wanted = static_cast<int64_t>(std::min(rest, kLargestFactor + 1.0));
    int64_t term = wanted;
    for (int i = 0; i < 2; ++i) {
      if (newer[i] > 0) term = std::min(term, (kLargestFactor - older[i]) / newer[i]);
    }
    if (term < wanted && term == 0) return pairs;
    older = std::exchange(newer, {term * newer[0] + older[0], term * newer[1] + older[1]});
    if (newer[0] > 0 && newer[1] > 0) pairs.push_back(newer);
    if (term < wanted || rest == static_cast<double>(wanted)) return pairs;
    rest = 1 / (rest - static_cast<double>(wanted));
  }
}

// An ADD or SUB rounds a linear function of its inputs, give or take its own small errors. Two that both stay within
// kMargin of one such function can differ only where that is within kMargin of a tie, so only those inputs are kept.
class NearTies {
 public:
  static constexpr double kMargin = 1.0 / 256;

  NearTies(const ir::Elementwise& op, DataType input, DataType output)
      : input_(input), sign_(op.function == Function::kSub ? -1 : 1), slopes_(SlopesOf(op)) {
    const DataType clamped = ClampType(op.stage.lookup, output);
    low_ = std::clamp(op.stage.min, MinOf(clamped), MaxOf(clamped)) - op.stage.zero_point;
    high_ = std::max(low_, std::clamp(op.stage.max, MinOf(clamped), MaxOf(clamped)) - op.stage.zero_point);

    // In units of 2^-32, modulo 1. The window is a little wider than the margin, for the rounding of the slopes.
    const auto fraction = [](double value) {
      return static_cast<uint32_t>(static_cast<int64_t>(std::ldexp(value, 32)));
    };
    const uint32_t window = fraction(kMargin) + 1024;
    const uint32_t step = fraction(sign_ * slopes_[1]);
    const int64_t first = MinOf(input);
    for (int64_t a = first; a <= MaxOf(input); ++a) {
      uint32_t position = fraction((a - op.lhs.zero_point) * slopes_[0] + 0.5) + window +
                          step * static_cast<uint32_t>(first - op.rhs.zero_point);
      for (int64_t b = first; b < first + kByteValues; ++b, position += step) {
        if (position <= 2 * window) cases_.push_back({a, b, Result(op, a, b)});
      }
    }
  }

  // Whether `op` is always within the margin of the linear function.
  bool IsClose(const ir::Elementwise& op) const {
    const std::array<double, 2> slopes = SlopesOf(op);
    const double drift = kByteValues * (std::abs(slopes[0] - slopes_[0]) + std::abs(slopes[1] - slopes_[1]));
    const auto rounds = [](const InputStage& stage) { return stage.scale.shift > 0 ? 1 : 0; };
    const double operand_error = (rounds(op.lhs) + rounds(op.rhs)) * RealOf(op.stage.scale);
    const bool twice = op.stage.rounding == Rounding::kDouble && op.stage.scale.shift > 31;
    return drift + operand_error + (twice ? std::ldexp(1, 30 - op.stage.scale.shift) : 0) < kMargin;
  }

  bool Matches(const ir::Elementwise& op) const {
    return IsClose(op) && std::all_of(cases_.begin(), cases_.end(),
                                      [&](const Case& tie) { return Result(op, tie.a, tie.b) == tie.result; });
  }

  // For an `op` with whole factors: the middle of the range of output scales that round every case to its result.
  std::optional<double> FitScale(const ir::Elementwise& op) const {
    const double factors = FactorOf(op.lhs) + FactorOf(op.rhs);
    const double slack = kMargin / 2 / kByteValues;
    double least = (slopes_[0] + slopes_[1] - slack) / factors;
    double most = (slopes_[0] + slopes_[1] + slack) / factors;
    for (const Case& tie : cases_) {
      const auto sum = static_cast<double>(ir::Combine(op, tie.a, tie.b, input_));
      if (sum == 0) continue;
      const double steps = sum < 0 ? -tie.result : tie.result;
      // A clamped result stands for every value beyond it.
      if (tie.result != (sum < 0 ? high_ : low_)) least = std::max(least, (steps - 0.5) / std::abs(sum));
      if (tie.result != (sum < 0 ? low_ : high_)) most = std::min(most, (steps + 0.5) / std::abs(sum));
      if (least >= most) return std::nullopt;
    }
    return least > 0 ? std::optional((least + most) / 2) : std::nullopt;
  }

 private:
  struct Case {
    int64_t a;
    int64_t b;
    int64_t result;  // Clamped, but before the zero point and any table.
  };

  static std::array<double, 2> SlopesOf(const ir::Elementwise& op) {
    return {FactorOf(op.lhs) * RealOf(op.stage.scale), FactorOf(op.rhs) * RealOf(op.stage.scale)};
  }

  int64_t Result(const ir::Elementwise& op, int64_t a, int64_t b) const {
    return std::clamp(Rescale(ir::Combine(op, a, b, input_), op.stage.scale, op.stage.rounding), low_, high_);
  }

  DataType input_;
  int sign_;
  std::array<double, 2> slopes_;
  int64_t low_ = 0;
  int64_t high_ = 0;
  std::vector<Case> cases_;
};

bool IsSearchable(const ir::Elementwise& op, DataType input, DataType output) {
  if (op.function != Function::kAdd && op.function != Function::kSub) return false;
  if (SizeOf(input) != 1 || SizeOf(output) != 1 || op.stage.wrap || op.stage.rounding == Rounding::kFloor) return false;
  if (op.stage.lookup == Lookup::kTanh || op.stage.lookup == Lookup::kSigmoid) return false;
  for (const InputStage& stage : {op.lhs, op.rhs}) {
    if (stage.zero_point < MinOf(input) || stage.zero_point > MaxOf(input) || stage.scale.multiplier == 0) return false;
  }
  // Smaller factors are either whole already or too coarse to imitate, and larger ones could overflow.
  const double larger = std::max(FactorOf(op.lhs), FactorOf(op.rhs));
  return larger > kLargestFactor && larger <= 1 << 20 && RealOf(op.stage.scale) < 1;
}

}  // namespace

std::optional<ir::Elementwise> WithWholeFactors(const ir::Elementwise& op, DataType input, DataType output) {
  if (!IsSearchable(op, input, output)) return std::nullopt;
  const NearTies ties(op, input, output);
  if (!ties.IsClose(op)) return std::nullopt;
  const auto pairs = Convergents(FactorOf(op.lhs), FactorOf(op.rhs));
  constexpr int kTries = 4;
  ir::Elementwise cheap = op;
  cheap.stage.rounding = Rounding::kNatural;
  for (auto pair = pairs.rbegin(); pair != pairs.rend() && pair - pairs.rbegin() < kTries; ++pair) {
    cheap.lhs = {op.lhs.zero_point, 0, {static_cast<uint32_t>((*pair)[0]), 0}};
    cheap.rhs = {op.rhs.zero_point, 0, {static_cast<uint32_t>((*pair)[1]), 0}};
    const std::optional<double> scale = ties.FitScale(cheap);
    if (!scale) continue;
    cheap.stage.scale = ScaleOf(*scale);
    if (cheap.stage.scale.shift >= 0 && cheap.stage.scale.shift <= 63 && ties.Matches(cheap)) return cheap;
  }
  return std::nullopt;
}

Replacement UseWholeFactors(Rewriter& rewriter, const Draft& draft) {
  // A smaller sum waits for its commands, not for the output stage.
  constexpr int64_t kFewestElements = 512;
  const auto* sum = draft.As<ir::Elementwise>();
  if (sum == nullptr || draft.type.Elements() < kFewestElements) return kKeep;
  std::optional<ir::Elementwise> cheap = WithWholeFactors(*sum, rewriter.element(draft.x()), draft.type.element);
  return cheap ? rewriter.Add(*std::move(cheap), draft.operands, draft.type) : kKeep;
}

}  // namespace markeb::passes
