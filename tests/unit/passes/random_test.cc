#include <cstdlib>

#include "catch.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "nothing.h"
#include "passes/checks.h"
#include "passes/passes.h"
#include "passes/random_graph.h"
#include "schedule/built.h"

namespace markeb::passes {
namespace {

// MARKEB_GRAPHS sets the count for a longer search.
int GraphCount(int usual) {
  const char* requested = std::getenv("MARKEB_GRAPHS");
  return requested ? std::atoi(requested) : usual;
}

ir::Graph GraphNumber(int seed) { return RandomGraph(seed, seed % 2 == 0 ? 1 : 2 + seed % 5); }

TEST_CASE("simulated random graphs give what the interpreter does") {
  const std::span<const target::Npu> npus = target::AllNpus();
  const int count = GraphCount(300);
  int refused = 0;
  for (int seed = 0; seed < count; ++seed) {
    const ir::Graph graph = GraphNumber(seed);
    schedule::Built built{.target = schedule::TargetOf({npus[seed % npus.size()].name})};
    if (Legalize(graph, built.target).status().code() == error::kUnsupported) {
      ++refused;
      continue;
    }
    INFO(built.target.npu.name << ", seed " << seed << "\n" << ir::ToText(graph));
    const StatusOr<ir::Graph> optimized = OptimizeStrictly(graph, built.target);
    REQUIRE(MessageOf(optimized.status()) == kNothing);
    built.graph = Partition(*optimized);
    schedule::PlanAndLower(built);
    schedule::CheckExact(built, ModerateInputs(graph, 1));
  }
  CHECK(refused < count / 8);
}

TEST_CASE("random graphs keep their outputs, and the back end takes what the passes make") {
  const target::Target target{*target::FindNpu(GENERATE("ethos-u55-128", "ethos-u85-256"))};
  const int count = GraphCount(1200);
  int refused = 0;
  for (int seed = 0; seed < count; ++seed) {
    const ir::Graph graph = GraphNumber(seed);
    CAPTURE(target.npu.name, seed);
    REQUIRE(MessageOf(ir::Verify(graph)) == kNothing);
    const StatusOr<ir::Graph> legal = Legalize(graph, target);
    if (legal.status().code() == error::kUnsupported) {
      ++refused;
      continue;
    }
    for (const StatusOr<ir::Graph>& result : {legal, OptimizeStrictly(graph, target)}) {
      const std::string fault = FaultOf(graph, result, target);
      if (fault.empty()) continue;
      FAIL_CHECK("FAULT " << fault << "\n"
                          << ir::ToText(graph) << "became\n"
                          << (result.ok() ? ir::ToText(*result) : ""));
      break;
    }
  }
  CHECK(refused < count / 8);
}

TEST_CASE("the lean forms of random graphs keep their outputs") {
  const target::Target target{*target::FindNpu(GENERATE("ethos-u55-128", "ethos-u85-256"))};
  const int count = GraphCount(1200);
  int offered = 0;
  for (int seed = 0; seed < count; ++seed) {
    const ir::Graph graph = GraphNumber(seed);
    const StatusOr<std::optional<ir::Graph>> lean = Leanest(graph, target, int64_t{16} << seed % 4);
    if (lean.status().code() == error::kUnsupported || (lean.ok() && !*lean)) continue;
    ++offered;
    INFO(target.npu.name << ", seed " << seed << "\n" << ir::ToText(graph));
    REQUIRE(MessageOf(lean.status()) == kNothing);
    REQUIRE(FaultOf(graph, lean->value(), target) == kNothing);
  }
  CHECK(offered > count / 20);
}

}  // namespace
}  // namespace markeb::passes
