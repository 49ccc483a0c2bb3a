// Fills in a report: after a compile, or from a finished file, whichever compiler wrote it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/model.h"
#include "model/source.h"
#include "report/report.h"

namespace markeb::report {

// The source's operators, in the file's order.
struct OperatorList {
  explicit OperatorList(const model::Source& source);

  std::vector<Operator> operators;
  std::vector<std::vector<int>> numbers;  // For each subgraph and each of its operators, the index in those.
};

// Unsupported, with the first few reasons, if any operator is on the CPU.
Status RefuseCpuOperators(const std::vector<Operator>& operators);

// For a report with no streams.
std::string WhyNothingRuns(const model::Source& source, const Report& report);

// What the back end knows of one subgraph. It has no summary if it is all on the CPU.
struct Planned {
  const schedule::Summary* summary = nullptr;
  std::vector<std::vector<model::Origin>> origins;  // For each of its streams.
};

// Both take a report that has its program and its target, and add the operators and their cycles.
Status DescribeCompile(const model::Source& source, std::span<const Planned> subgraphs, const Context& context,
                       Report& report);
Status DescribeFile(const model::Model& model, const Context& context, Report& report);

std::string Disassembly(const std::vector<model::Stream>& streams);

}  // namespace markeb::report
