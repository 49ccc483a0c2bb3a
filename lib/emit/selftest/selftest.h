// Self-tests for the two kinds of C output. docs/bring-up.md shows their use.
#pragma once

#include <string>

#include "emit/firmware.h"
#include "selftest/script.h"

namespace markeb::emit {

std::string BareSelfTestHeader(const report::Report& report, const selftest::Forms& forms);
// The last two arguments are as for BareSource.
StatusOr<std::string> BareSelfTestSource(const report::Report& report, const selftest::Script& script,
                                         const std::string& commands_section, bool keeps_cop2);

std::string MicroSelfTestHeader(const report::Report& report, const selftest::Forms& forms);
// `compiled` is the report's file, loaded.
StatusOr<std::string> MicroSelfTestSource(const report::Report& report, const selftest::Script& script,
                                          const model::Model& compiled, const std::string& section);

}  // namespace markeb::emit
