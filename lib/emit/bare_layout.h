// What bare output's functions take, and how its array holds the streams.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace markeb::emit {

// A writable region, with its names in the generated code. Linked models share the first two.
struct BareRegion {
  int number;
  const char* parameter;
  const char* macro;

  bool IsShared() const { return number <= target::kFastRegion; }
};

std::vector<BareRegion> BareRegions(const report::Report& report);
// Each after a comma and `prefix`: "void* " makes parameters of them.
std::string RegionList(const report::Report& report, const char* prefix);

// The streams of one model, each at the start of a cache line; the loader's comes last.
struct CommandArray {
  Bytes bytes;
  std::vector<Range> places;
};

StatusOr<CommandArray> GatherCommands(const report::Report& report, bool keeps_cop2);

}  // namespace markeb::emit
