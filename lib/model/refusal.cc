#include "model/refusal.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "ir/builder.h"

namespace markeb::model {
namespace {

// The nodes [begin, end) as a graph of their own, whose output is the last one's result.
ir::Graph PartOfGraph(const ir::Graph& graph, size_t begin, size_t end) {
  ir::Builder builder;
  std::map<ir::ValueId, ir::ValueId> renamed;
  int tensors = 0;
  for (const ir::Node& node : std::span(graph.nodes).subspan(begin, end - begin)) {
    std::vector<ir::ValueId> operands;
    for (ir::ValueId operand : node.operands) {
      if (!renamed.contains(operand)) {
        const auto* constant = graph.Producer<ir::Constant>(operand);
        renamed[operand] = constant != nullptr ? builder.Add(*constant, {}, graph.type(operand))
                                               : builder.Bind(builder.AddInput(graph.type(operand)), tensors++, "");
      }
      operands.push_back(renamed[operand]);
    }
    renamed[node.results[0]] = builder.Add(node.op, std::move(operands), graph.type(node.results[0]));
  }
  builder.AddOutput(builder.Bind(renamed[graph.nodes[end - 1].results[0]], tensors, ""));
  return builder.Finish();
}

std::string NpusThatRun(const ir::Graph& graph, const TrialOnNpu& trial) {
  std::vector<std::string> names;
  for (const target::Npu& npu : target::AllNpus()) {
    if (trial(graph, npu).ok()) names.emplace_back(npu.name);
  }
  return names.empty() ? "no NPU could run it" : "these could run it: " + absl::StrJoin(names, ", ");
}

}  // namespace

Status ExplainRefusal(const std::string& format, const ImportedSubgraph& subgraph, const Status& refusal,
                      const target::Npu& npu, const TrialOnNpu& trial, const Context& context) {
  const auto refuse = [&](const std::string& what, const ir::Graph& graph, const Status& rule) {
    return Unsupported("%s cannot run on %s: %s. %s has no CPU fallback; %s", what, npu.name, MessageOf(rule),
                       absl::AsciiStrToUpper(format), NpusThatRun(graph, trial));
  };
  const ir::Graph& graph = subgraph.graph;
  // An operator that is refused by itself may run beside its neighbours. One with the whole graph's reason is to blame.
  Status first_refusal;
  for (size_t begin = 0, end = 0; begin < graph.nodes.size(); begin = end) {
    const int op = graph.nodes[begin].source_op;
    while (end < graph.nodes.size() && graph.nodes[end].source_op == op) ++end;
    if (op < 0 || graph.nodes[end - 1].operands.empty() || graph.nodes[end - 1].results.empty()) continue;
    MARKEB_RETURN_IF_ERROR(context.Progress("importing", static_cast<double>(begin) / graph.nodes.size()));
    const ir::Graph part = PartOfGraph(graph, begin, end);
    const Status status = trial(part, npu);
    if (status.ok()) continue;
    if (!IsRefusal(status)) return status;
    const std::string name = Describe(subgraph.source, subgraph.source.operators[op]);
    if (status == refusal) return refuse(name, part, status);
    if (first_refusal.ok()) first_refusal = refuse(name, part, status);
  }
  return !first_refusal.ok() ? first_refusal : refuse("the graph", graph, refusal);
}

}  // namespace markeb::model
