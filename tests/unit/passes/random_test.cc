#include <cstdlib>

#include "catch.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "passes/checks.h"
#include "passes/passes.h"
#include "passes/random_graph.h"

namespace markeb::passes {
namespace {

// MARKEB_GRAPHS sets the count for a longer search.
TEST_CASE("random graphs keep their outputs, and the back end takes what the passes make") {
  const target::Target target{*target::FindNpu(GENERATE("ethos-u55-128", "ethos-u85-256"))};
  const char* requested = std::getenv("MARKEB_GRAPHS");
  const int count = requested ? std::atoi(requested) : 1200;
  int refused = 0;
  for (int seed = 0; seed < count; ++seed) {
    const ir::Graph graph = RandomGraph(seed, seed % 2 == 0 ? 1 : 2 + seed % 5);
    CAPTURE(target.npu.name, seed);
    REQUIRE(MessageOf(ir::Verify(graph)) == "");
    const StatusOr<ir::Graph> legal = Legalize(graph, target);
    if (legal.status().code() == error::kUnsupported) {
      ++refused;
      continue;
    }
    for (const StatusOr<ir::Graph>& result : {legal, Optimize(graph, target)}) {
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

}  // namespace
}  // namespace markeb::passes
