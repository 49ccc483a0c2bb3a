// The report in each of its formats.
#pragma once

#include <string>

#include "report/report.h"

namespace markeb::report {

// docs/report.md lists the keys.
std::string ToJson(const Report& report);
std::string ToJson(const Linked& linked);
std::string ToHtml(const Report& report);

// The others need a plan.
std::string ToLayerCsv(const Report& report);
// With Vela's columns and units.
std::string ToSummaryCsv(const Report& report);
// With the four tables of Vela's that lead from a command to its source operator.
std::string ToDebugDatabase(const Report& report);

}  // namespace markeb::report
