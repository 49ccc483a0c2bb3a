// softmax([a, b]) is [f(a - b), f(b - a)]. One convolution makes the differences, and its table is f.
#include <algorithm>

#include "ir/scalar.h"
#include "passes/idioms.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

constexpr int64_t kWidestDifference = 255;

// f, from the lowest difference up.
Dims ResultsByDifference(const ir::Softmax& op, DataType input, DataType output) {
  Dims results(2 * kWidestDifference + 1);
  for (int64_t difference = 0; difference <= kWidestDifference; ++difference) {
    Dims row = {MinOf(input) + difference, MinOf(input)};
    ir::ApplySoftmax(op, row, input, output);
    results[kWidestDifference + difference] = row[0];
    results[kWidestDifference - difference] = row[1];
  }
  return results;
}

// Several rows side by side fill a brick.
ValueId AsPairs(Rewriter& rewriter, ValueId x) {
  const int64_t elements = rewriter.type(x).Elements();
  int64_t depth = kBrickDepth;
  while (elements % depth != 0) depth -= 2;
  return rewriter.AddReshape(x, PixelGrid(rewriter, elements / depth, depth));
}

// f of each difference, once that is clamped to the 256 from `lowest` up.
ValueId LookUpDifferences(Rewriter& rewriter, ValueId pairs, const Dims& results, int64_t lowest, DataType output) {
  const int64_t depth = rewriter.shape(pairs)[3];
  Filter filter = UniformFilter(depth, 1, 1, depth, 0, {});
  for (int64_t channel = 0; channel < depth; ++channel) {
    filter.values[channel * depth + channel] = 1;
    filter.values[channel * depth + (channel ^ 1)] = -1;
    filter.biases[channel] = MinOf(output) - lowest;
  }
  ir::Conv conv{.filter = Share(std::move(filter))};
  SetTable(conv.stage, output,
           [&](int64_t index) { return results[kWidestDifference + lowest + index - MinOf(output)]; });
  return rewriter.AddConv(pairs, std::move(conv), output);
}

}  // namespace

Replacement SoftmaxOfTwo(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Softmax>();
  const DataType output = draft.type.element;
  if (op == nullptr || draft.type.shape.back() != 2 || SizeOf(output) != 1) return kKeep;
  const Dims results = ResultsByDifference(*op, rewriter.element(draft.x()), output);
  const ValueId pairs = AsPairs(rewriter, draft.x());

  const auto differs_from = [](int64_t end) { return [end](int64_t result) { return result != end; }; };
  const int64_t flat_below = std::ranges::find_if(results, differs_from(results.front())) - results.begin();
  const int64_t lowest = std::min<int64_t>(0, flat_below - 1 - kWidestDifference);
  if (std::none_of(results.begin() + 2 * kWidestDifference + lowest, results.end(), differs_from(results.back())))
    return rewriter.AddReshape(LookUpDifferences(rewriter, pairs, results, lowest, output), draft.type.shape);

  // f(d) = f(min(d, 0)) + f(max(d, 0)) - f(0).
  const ValueId below = LookUpDifferences(rewriter, pairs, results, -kWidestDifference, output);
  const ValueId above = LookUpDifferences(rewriter, pairs, results, 0, output);
  const ir::Elementwise sum{.lhs = {.zero_point = static_cast<int32_t>(results[kWidestDifference])}};
  return rewriter.AddReshape(rewriter.AddBinary(below, above, sum, output), draft.type.shape);
}

}  // namespace markeb::passes
