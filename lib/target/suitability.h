// Whether a memory system is one that its NPU can have.
#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace markeb::target {

// A warning for each way in which the target's system cannot be the board's. `lineage` has the name of the system
// configuration, then those of its ancestors.
std::vector<std::string> MismatchesOf(const Target& target, const std::vector<std::string>& lineage);

}  // namespace markeb::target
