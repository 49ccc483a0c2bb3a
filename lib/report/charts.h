// The HTML report's pictures, as inline SVG. The page's style sheet colours them.
#pragma once

#include <string>

#include "report/report.h"

namespace markeb::report {

// Each buffer of a region as a box of address against time, with the cascades above and the peak marked.
std::string MemoryMap(const Report& report, int region);

// Cycles against SRAM, with the chosen plan marked.
std::string FrontChart(const Report& report);

// "12 CONV_2D block3/conv", escaped.
std::string StepLabel(const Report& report, int64_t step);

}  // namespace markeb::report
