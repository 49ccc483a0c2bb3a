// The one change that would help a compiled model most.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/report.h"

namespace markeb::report {

struct Suggestion {
  std::string text;  // It names no flag of its own, so that any host can show it.
  std::vector<std::pair<std::string, std::string>> options;  // The keys and values that make the change, if any can.
  double share = 0;                                          // That it would save, of the time or of the SRAM.
};

// Nothing for a file that was only inspected.
std::optional<Suggestion> Suggest(const Report& report);

// The points of the front that the flash budget allows, and that no other beats in both cycles and all of their SRAM.
// The smallest comes first.
std::vector<schedule::FrontPoint> BoardFront(const Report& report);

}  // namespace markeb::report
