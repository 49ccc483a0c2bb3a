// What the report says that only the compiler knows: the source operators and the plan.
#pragma once

#include <string>
#include <vector>

#include "driver/compile.h"
#include "driver/lowered.h"

namespace markeb::driver {

// For each subgraph and each of its operators, the index in Report::operators.
using OperatorNumbers = std::vector<std::vector<int>>;

// Fills in report.operators, in the file's order.
OperatorNumbers ListSourceOperators(const tflite::Model& source, const std::vector<LoweredSubgraph>& subgraphs,
                                    report::Report& report);

// Unsupported, with the first few reasons, if any operator is on the CPU.
Status RefuseCpuOperators(const report::Report& report);

// Fills in the rest of program.report.
Status ReportOnProgram(const std::vector<LoweredSubgraph>& subgraphs, const OperatorNumbers& numbers,
                       const Context& context, Program& program);

// What the user should know about a compile that succeeded.
std::vector<std::string> ClosingWarnings(const Model& source, const Program& program);

}  // namespace markeb::driver
