#include <cstdlib>
#include <map>

#include "catch.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "lowering/executable.h"
#include "passes/passes.h"
#include "passes/random_graph.h"

namespace markeb::passes {
namespace {

// What is wrong with `result` as a form of `graph` for the back end; empty if nothing is.
std::string FaultOf(const ir::Graph& graph, const StatusOr<ir::Graph>& result, const target::Target& target) {
  if (!result.ok()) return MessageOf(result.status());
  if (const Status valid = ir::Verify(*result); !valid.ok()) return MessageOf(valid);
  const ir::Tensors inputs = ModerateInputs(graph, 1);
  if (*ir::Interpret(*result, inputs) != *ir::Interpret(graph, inputs)) return "the outputs differ";
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (result->value(result->outputs[i]).source_tensor != graph.value(graph.outputs[i]).source_tensor) {
      return "an output lost its source tensor";
    }
  }
  return MessageOf(lowering::CheckLowerable(Partition(*result), target));
}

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
      if (std::getenv("WHY")) printf("WHY %s %s\n", target.npu.name, MessageOf(legal.status()).c_str());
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
