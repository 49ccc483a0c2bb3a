// The documents that the C API returns, of the library and of a configuration.
#pragma once

#include <string>

#include "driver/options.h"

namespace markeb::driver {

// markeb.h lists the topics.
StatusOr<std::string> DescribeLibrary(const std::string& topic);
StatusOr<std::string> DescribeConfig(const Options& options, const std::string& topic);

}  // namespace markeb::driver
