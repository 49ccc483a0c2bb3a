#include "passes/pipeline.h"

#include "catch.h"
#include "ir/text.h"
#include "ir_tools/parser.h"
#include "nothing.h"
#include "passes/checks.h"

namespace markeb::passes {
namespace {

struct Outcome {
  StatusOr<ir::Graph> graph;
  std::vector<std::string> warnings;
};

Outcome OptimizedWith(Rule rule, const ir::Graph& graph) {
  Outcome outcome;
  const Context context{.log = [&](Severity severity, const std::string& message) {
    if (severity == Severity::kWarning) outcome.warnings.push_back(message);
  }};
  outcome.graph = OptimizeWith({&rule, 1}, graph, {*target::FindNpu("ethos-u55-128")}, context);
  return outcome;
}

ir::Graph ClampGraph() { return *ir::ParseGraph("%x = input : i8[8]\n%y = convert %x min=0 : i8[8]\noutput %y"); }

TEST_CASE("a failing optimiser warns, and the graph is still compiled") {
  const Rule refuses = [](Rewriter&, const Draft&) -> Replacement { return Unsupported("no such form"); };
  const Outcome outcome = OptimizedWith(refuses, ClampGraph());
  CHECK(FaultOf(ClampGraph(), outcome.graph, {*target::FindNpu("ethos-u55-128")}) == kNothing);
  REQUIRE(outcome.warnings.size() == 1);
  CHECK(outcome.warnings[0].starts_with("the optimiser failed"));
  CHECK(outcome.warnings[0].ends_with("no such form"));
}

TEST_CASE("a graph that the NPU cannot run is not the optimiser's failure") {
  const ir::Graph graph =
      *ir::ParseGraph("%a = input : i32[8]\n%b = input : i32[8]\n%y = div %a %b : i32[8]\noutput %y");
  const Outcome outcome = OptimizedWith([](Rewriter&, const Draft&) -> Replacement { return kKeep; }, graph);
  CHECK(outcome.graph.status().code() == error::kUnsupported);
  CHECK(outcome.warnings.empty());
}

TEST_CASE("a rule that breaks the graph fails its own stage") {
  const Rule breaks = [](Rewriter& rewriter, const Draft& draft) -> Replacement {
    return rewriter.Add(ir::Slice{{1}, {1}}, draft.operands, draft.type);
  };
  const Status status = OptimizedWith(breaks, ClampGraph()).graph.status();
  CHECK(status.code() == error::kInternal);
  CHECK(MessageOf(status).starts_with("the graph after choosing faster forms"));
}

}  // namespace
}  // namespace markeb::passes
