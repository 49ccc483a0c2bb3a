// The HTML report's pictures, as inline SVG. The page's style sheet colours them.
//
// Places are percentages of the plot, so a chart takes any width and its text keeps its size.
#pragma once

#include <string>

#include "report/report.h"

namespace markeb::report {

// Each buffer of a region as a box of address against time, with the cascades above and the peak marked.
std::string MemoryMap(const Report& report, int region);

// Cycles against SRAM, with the chosen plan marked. The front must have a point.
std::string FrontChart(const Report& report);

}  // namespace markeb::report
