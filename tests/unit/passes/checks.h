#pragma once

#include <string>

#include "ir/verifier.h"
#include "lowering/executable.h"
#include "passes/lean/forms.h"
#include "passes/passes.h"
#include "passes/random_graph.h"
#include "schedule/sketch.h"

namespace markeb::passes {

// Optimize, whose warning that it fell back on Legalize is a failure.
inline StatusOr<ir::Graph> OptimizeStrictly(const ir::Graph& graph, const target::Target& target) {
  Status warning;
  const Context context{.log = [&](Severity severity, const std::string& message) {
    if (severity == Severity::kWarning) warning = Internal("%s", message);
  }};
  StatusOr<ir::Graph> result = Optimize(graph, target, context);
  MARKEB_RETURN_IF_ERROR(warning);
  return result;
}

// The form that saves memory at every operator, in values of over `piece_bytes`. Nothing if no rule offers one.
inline StatusOr<std::optional<ir::Graph>> Leanest(const ir::Graph& graph, const target::Target& target,
                                                  int64_t piece_bytes) {
  Forms forms(graph, target);
  MARKEB_RETURN_IF_ERROR(forms.Fastest({}).status());
  Demand demand{.piece_bytes = piece_bytes};
  for (const ir::Node& node : graph.nodes) demand.source_ops.insert(node.source_op);
  if (forms.offers_straight()) MARKEB_RETURN_IF_ERROR(forms.Leaner(demand, {}).status());
  return forms.Leaner(demand, {});
}

// What is wrong with `result` as a form of `graph` for the back end; empty if nothing is.
inline std::string FaultOf(const ir::Graph& graph, const StatusOr<ir::Graph>& result, const target::Target& target) {
  if (!result.ok()) return MessageOf(result.status());
  if (const Status valid = ir::Verify(*result); !valid.ok()) return MessageOf(valid);
  const ir::Tensors inputs = ModerateInputs(graph, 1);
  if (*ir::Interpret(*result, inputs) != *ir::Interpret(graph, inputs)) return "the outputs differ";
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (result->value(result->outputs[i]).source_tensor != graph.value(graph.outputs[i]).source_tensor) {
      return "an output lost its source tensor";
    }
  }
  const ir::Graph partitioned = Partition(*result);
  if (const Status valid = ir::Verify(partitioned); !valid.ok()) return MessageOf(valid);
  const StatusOr<schedule::Plan> sketch = schedule::SketchPlan(partitioned, target);
  return MessageOf(sketch.ok() ? lowering::CheckLowerable(*sketch, target.npu) : sketch.status());
}

}  // namespace markeb::passes
