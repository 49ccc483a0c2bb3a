// The named results of a compile or a link. markeb.h lists them.
#pragma once

#include <string>

#include "driver/link.h"

namespace markeb::driver {

StatusOr<std::string> MakeArtifact(const Compiled& compiled, const std::string& name);
StatusOr<std::string> MakeArtifact(const Linked& linked, const std::string& name);

// Whether firmware could run it with the driver alone.
Status NeedsNoInterpreter(const Compiled& compiled);

}  // namespace markeb::driver
