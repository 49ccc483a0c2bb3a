// Source files for a firmware build. docs/firmware.md shows their use.
#pragma once

#include <string>

#include "report/report.h"
#include "support/bytes.h"

namespace markeb::emit {

// C++ for TFLite Micro. `section` is the arrays' linker section, or empty.
std::string MicroHeader(const report::Report& report);
std::string MicroSource(const report::Report& report, ByteSpan model, const std::string& section);

// C99 for Arm's core driver, for a model that is one stream and nothing else.
std::string BareHeader(const report::Report& report);
std::string BareSource(const report::Report& report, const std::string& section);

}  // namespace markeb::emit
