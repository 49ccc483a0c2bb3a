// What the HTML report opens with.
#pragma once

#include <string>

#include "report/html/markup.h"

namespace markeb::report {

// The name, the target, what the firmware must provide, and the warnings.
std::string Headline(const Report& report);

// The peak, the slowest layers, what is on the CPU, and the change that would help most. Each links to its section.
Section Findings(const Report& report, const Labels& labels);

// The cycles of whichever processor runs it.
int64_t CyclesOf(const Operator& op);
// Indices of the operators that take time, from the slowest.
std::vector<size_t> SlowestFirst(const Report& report);
double ShareOfTime(const Report& report, int64_t cycles);

}  // namespace markeb::report
