// A report (docs/report.md) as text for a terminal.
#pragma once

#include <string>

#include "json.h"

namespace markeb::cli {

// "  Label     text", wrapped.
std::string Line(const std::string& label, const std::string& text);

int64_t StateCopies(const Json& report);
// One screen: memory, time, the peak, and what is on the CPU.
std::string Summary(const Json& report);
std::string LinkSummary(const Json& link);
std::string NeedLines(const Json& document);  // Of a report or a verification.

std::string TargetTable(const Json& report);
std::string InterfaceTable(const Json& report);
std::string SignatureTable(const Json& report);  // Empty for a model that has none.
std::string DelegateTable(const Json& report);
std::string CpuOperatorList(const Json& report);
std::string OperatorTable(const Json& report);

// These need a plan.
std::string PeakTables(const Json& report);
std::string ScheduleTable(const Json& report);
std::string BufferTable(const Json& report);
std::string WeightSizes(const Json& report);

}  // namespace markeb::cli
