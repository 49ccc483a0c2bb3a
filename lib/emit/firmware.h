// Source files for a firmware build. docs/firmware.md shows their use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/report.h"
#include "support/bytes.h"

namespace markeb::emit {

// The linker section of each kind of array, or empty.
struct Sections {
  std::string model;
  std::string commands;
  std::string constants;
};

// The .tflite files of linked models, in one array.
struct JoinedFiles {
  Bytes bytes;
  std::vector<int64_t> starts;
};

// C++ for TFLite Micro.
std::string MicroHeader(const report::Report& report);
std::string MicroSource(const report::Report& report, ByteSpan model, const Sections& sections);
std::string MicroHeader(const report::Linked& linked, const JoinedFiles& files);
std::string MicroSource(const report::Linked& linked, const JoinedFiles& files, const Sections& sections);

// C99 for Arm's core driver, for models with no CPU operator and with the same constants. A lone model has the name of
// the whole. Most drivers read only COP1, so the streams get that header unless `keeps_cop2`.
std::string BareHeader(const report::Linked& linked);
StatusOr<std::string> BareSource(const report::Linked& linked, const std::string& constants_section,
                                 std::span<const std::string> commands_sections, bool keeps_cop2);

}  // namespace markeb::emit
