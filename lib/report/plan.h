// The plans of a model's subgraphs, joined for the report.
#pragma once

#include <vector>

#include "report/report.h"

namespace markeb::report {

// `numbers` gives each of the subgraph's operators its index in Report::operators. The first subgraph to be added gives
// the peak.
void AddToPlan(const schedule::Summary& summary, int subgraph, const std::vector<int>& numbers, int sram_region,
               Plan& plan);

}  // namespace markeb::report
