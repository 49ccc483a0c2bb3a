// The summary as Vela prints it, which build scripts search for sizes and counts.
#pragma once

#include <string>
#include <string_view>

#include "json.h"

namespace markeb::cli {

// The figures are those of `summary_csv`, which has them in Vela's units.
std::string VelaSummary(const Json& report, std::string_view summary_csv);

}  // namespace markeb::cli
