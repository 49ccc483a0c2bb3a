// Runs the files in cases/. A case's first line names the pass and the NPUs, and the rest is a graph.
#include <algorithm>
#include <sstream>

#include "catch.h"
#include "ir/text.h"
#include "ir_tools/parser.h"
#include "nothing.h"
#include "passes/checks.h"
#include "passes/rewriter.h"
#include "text_cases.h"

namespace markeb::passes {
namespace {

// Each node just before its first reader, so that the text does not depend on the order in which a rule adds nodes.
ir::Graph InOrderOfUse(const ir::Graph& graph) {
  std::vector<int> order;
  const std::function<void(int)> add = [&](int node) {
    if (std::count(order.begin(), order.end(), node) > 0) return;
    for (ValueId x : graph.nodes[node].operands) add(graph.value(x).producer.index);
    order.push_back(node);
  };
  for (ValueId x : graph.inputs) add(graph.value(x).producer.index);
  for (ValueId x : graph.outputs) add(graph.value(x).producer.index);
  for (int node = 0; node < std::ssize(graph.nodes); ++node) add(node);
  return Reordered(graph, order);
}

std::string TextAfter(const std::string& pass, const ir::Graph& graph, const std::string& npu) {
  CAPTURE(npu);
  REQUIRE(target::FindNpu(npu) != nullptr);
  REQUIRE((pass == "legalize" || pass == "optimize" || pass.starts_with("lean_above_")));
  const target::Target target{*target::FindNpu(npu)};
  StatusOr<ir::Graph> result = pass == "legalize" ? Legalize(graph, target) : OptimizeStrictly(graph, target);
  if (pass.starts_with("lean"))
    result = Leanest(graph, target, std::stoi(pass.substr(pass.rfind('_') + 1))).value().value();
  if (result.status().code() == error::kUnsupported) return "refused: " + MessageOf(result.status()) + "\n";
  REQUIRE(FaultOf(graph, result, target) == kNothing);
  return ir::ToText(InOrderOfUse(*result));
}

std::string RunCase(const std::string& input) {
  std::istringstream command(input.substr(0, input.find('\n')));
  const StatusOr<ir::Graph> graph = ir::ParseGraph(input.substr(input.find('\n')));
  REQUIRE(MessageOf(graph.status()) == kNothing);
  std::string pass;
  command >> pass;
  if (pass == "partition" || pass == "partition_without_side_effects") {
    const ir::Graph result = Partition(*graph, [&](int) { return pass == "partition"; });
    REQUIRE(MessageOf(ir::Verify(result)) == kNothing);
    return ir::ToText(result);
  }
  std::string text;
  std::string previous;
  for (std::string npu; command >> npu;) {
    const std::string result = TextAfter(pass, *graph, npu);
    text += "# " + npu + (result == previous ? ": the same\n" : "\n" + result);
    previous = result;
  }
  return text;
}

TEST_CASE("the passes make the graphs that the text cases hold") { CheckTextCases("passes/cases", RunCase); }

}  // namespace
}  // namespace markeb::passes
