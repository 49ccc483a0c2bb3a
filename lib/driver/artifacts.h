// A compile's results, by the names that markeb.h lists.
#pragma once

#include <string>

#include "driver/compile.h"

namespace markeb::driver {

StatusOr<std::string> MakeArtifact(const Compiled& compiled, const std::string& name);

}  // namespace markeb::driver
