#include "driver/micro_check.h"

#include <set>

#include "formats/tflite/micro/kernels.h"
#include "support/format.h"

namespace markeb::driver {

std::vector<std::string> MicroRefusals(const tflite::Model& compiled) {
  std::vector<std::string> sentences;
  std::set<tflite::Builtin> named;
  for (size_t index = 0; index < compiled.subgraphs.size(); ++index) {
    const tflite::Subgraph& subgraph = compiled.subgraphs[index];
    for (const tflite::Operator& op : subgraph.operators) {
      if (named.contains(op.code)) continue;
      const std::string refusal = tflite::WhyMicroRefuses(subgraph, op);
      const std::string reason = refusal.empty() ? tflite::WhyMicroMisreads(subgraph, op) : refusal;
      if (reason.empty()) continue;
      named.insert(op.code);
      sentences.push_back(safe::StrFormat("TFLite Micro refuses %s%s%s: %s", refusal.empty() ? "or misreads " : "",
                                          tflite::Describe(subgraph, op),
                                          index == 0 ? "" : safe::StrFormat(" of subgraph %d", index), reason));
    }
  }
  return sentences;
}

}  // namespace markeb::driver
