#include "formats/tflite/micro/refusals.h"

#include <set>

#include "formats/tflite/micro/kernels.h"
#include "support/format.h"

namespace markeb::tflite {

std::vector<std::string> MicroRefusals(const Model& compiled) {
  std::vector<std::string> sentences;
  std::set<Builtin> named;
  for (size_t index = 0; index < compiled.subgraphs.size(); ++index) {
    const Subgraph& subgraph = compiled.subgraphs[index];
    for (const Operator& op : subgraph.operators) {
      if (named.contains(op.code)) continue;
      const std::string refusal = WhyMicroRefuses(subgraph, op);
      const std::string reason = refusal.empty() ? WhyMicroMisreads(subgraph, op) : refusal;
      if (reason.empty()) continue;
      named.insert(op.code);
      sentences.push_back(safe::StrFormat("TFLite Micro refuses %s%s%s: %s", refusal.empty() ? "or misreads " : "",
                                          Describe(subgraph, op),
                                          index == 0 ? "" : safe::StrFormat(" of subgraph %d", index), reason));
    }
  }
  return sentences;
}

}  // namespace markeb::tflite
