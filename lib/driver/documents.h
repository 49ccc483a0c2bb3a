// The documents that the C API returns, other than a model's report.
#pragma once

#include <string>

#include "driver/options.h"
#include "driver/verify.h"

namespace markeb::driver {

// markeb.h lists the topics.
StatusOr<std::string> DescribeLibrary(const std::string& topic);
StatusOr<std::string> DescribeConfig(const Options& options, const std::string& topic);

std::string DescribeVerification(const Verification& verification);

// Messages quote names from untrusted files. This leaves valid UTF-8 that is safe on a terminal.
std::string CleanMessage(const std::string& message);

}  // namespace markeb::driver
