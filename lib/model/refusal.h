// Where no CPU can take an operator, a refusal ends the compile, and must say all that the user needs.
#pragma once

#include <functional>

#include "model/assign.h"
#include "target/npu.h"

namespace markeb::model {

using TrialOnNpu = std::function<Status(const ir::Graph&, const target::Npu&)>;

// For a subgraph that was refused as a whole: names the first operator that is refused by itself, the rule, and the
// NPUs that could run it.
Status ExplainRefusal(const std::string& format, const ImportedSubgraph& subgraph, const Status& refusal,
                      const target::Npu& npu, const TrialOnNpu& trial, const Context& context);

}  // namespace markeb::model
