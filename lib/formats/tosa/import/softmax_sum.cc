#include "formats/tosa/import/softmax_sum.h"

#include <map>

#include "ir/builder.h"
#include "ir/scalar.h"

namespace markeb::tosa {
namespace {

const ir::Node& NodeMaking(const ir::Graph& graph, ir::ValueId x) { return graph.node(graph.value(x).producer); }

bool IsPlainReduction(const ir::Graph& graph, ir::ValueId x, Function function) {
  const auto* reduce = graph.Producer<ir::Reduce>(x);
  return reduce != nullptr && reduce->function == function && reduce->input_zero_point == 0 &&
         reduce->stage == OutputStage{};
}

// If `x` is widened data less its maximum, which has the shape `reduced`: the number of values that it can take. Else
// 0.
int64_t CountDistances(const ir::Graph& graph, ir::ValueId x, const ir::Dims& reduced) {
  const auto* sub = graph.Producer<ir::Elementwise>(x);
  if (sub == nullptr || sub->function != Function::kSub || sub->lhs != InputStage{} || sub->rhs != InputStage{} ||
      sub->stage != OutputStage{}) {
    return 0;
  }
  const ir::ValueId data = NodeMaking(graph, x).operands[0];
  const ir::ValueId top = NodeMaking(graph, x).operands[1];
  const auto* widening = graph.Producer<ir::Convert>(data);
  if (!IsPlainReduction(graph, top, Function::kMaxPool) || NodeMaking(graph, top).operands[0] != data ||
      graph.type(top).shape != reduced || widening == nullptr ||
      widening->stage != OutputStage{.rounding = widening->stage.rounding}) {
    return 0;
  }
  const int64_t bytes = SizeOf(graph.type(NodeMaking(graph, data).operands[0]).element);
  return bytes <= 2 ? int64_t{1} << (8 * bytes) : 0;
}

int64_t PointwiseResult(const ir::Graph& graph, ir::ValueId x, const std::map<ir::ValueId, int64_t>& values) {
  const ir::Node& node = NodeMaking(graph, x);
  const int64_t first = values.at(node.operands.front());
  const auto* convert = std::get_if<ir::Convert>(&node.op);
  const int64_t result = convert != nullptr
                             ? first - convert->input_zero_point
                             : ir::Combine(std::get<ir::Elementwise>(node.op), first, values.at(node.operands.back()),
                                           graph.type(node.operands[0]).element);
  return ir::ApplyStage(*ir::StageOf(node.op), result, graph.type(x).element);
}

}  // namespace

bool IsPositiveSum(const ir::Graph& graph, ir::ValueId x) {
  constexpr size_t kMostSteps = 24;
  if (!IsPlainReduction(graph, x, Function::kSumPool)) return false;
  const ir::ValueId term = NodeMaking(graph, x).operands[0];
  std::map<ir::ValueId, int64_t> values = {{term, 0}};
  std::vector<ir::ValueId> steps;  // Readers come first.
  ir::ValueId distance;
  int64_t distances = 0;
  for (auto next = values.end(); next != values.begin();) {
    const ir::ValueId value = (--next)->first;
    const ir::Type& type = graph.type(value);
    if (const auto* constant = graph.Producer<ir::Constant>(value); constant != nullptr && type.Elements() == 1) {
      next->second = ir::ElementsOf(*constant, type.element)[0];
    } else if (const int64_t count = CountDistances(graph, value, graph.type(x).shape); count > 0 && distances == 0) {
      distance = value;
      distances = count;
    } else if (steps.size() < kMostSteps &&
               (graph.Producer<ir::Convert>(value) || graph.Producer<ir::Elementwise>(value))) {
      steps.push_back(value);
      for (ir::ValueId operand : NodeMaking(graph, value).operands) values.emplace(operand, 0);
    } else {
      return false;
    }
  }
  for (int64_t below = 0; below < distances; ++below) {
    values[distance] = -below;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step)
      values[*step] = PointwiseResult(graph, *step, values);
    if (values[term] < (below == 0 ? 1 : 0)) return false;
  }
  return distances > 0;
}

}  // namespace markeb::tosa
