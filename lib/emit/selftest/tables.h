// A self-test's script as the C arrays that engine.c reads.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"
#include "selftest/script.h"

namespace markeb::emit {

// Where the model's own array has a stream, with its header.
struct StreamPlace {
  int64_t offset = 0;
  ByteSpan payload;
};

// Defines `known`, which has the place and size of each inference's inputs and then its answers, and `self_test`.
StatusOr<std::string> SelfTestTables(const report::Report& report, const selftest::Script& script,
                                     const std::vector<StreamPlace>& places, bool has_interpreter,
                                     const std::string& section);

}  // namespace markeb::emit
