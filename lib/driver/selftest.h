// The self-tests of a compile.
#pragma once

#include <string>

#include "driver/compile.h"

namespace markeb::driver {

StatusOr<std::string> BareSelfTestHeader(const Compiled& compiled);
StatusOr<std::string> BareSelfTestSource(const Compiled& compiled);
StatusOr<std::string> MicroSelfTestHeader(const Compiled& compiled);
StatusOr<std::string> MicroSelfTestSource(const Compiled& compiled);

}  // namespace markeb::driver
