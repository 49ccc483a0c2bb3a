// What the inner layers add to the verdict on the visible tensors.
#pragma once

#include <string>
#include <vector>

#include "run/verify.h"

namespace markeb::run {

void AddLayersToVerdict(std::vector<LayerCheck> layers, Verification& result);

// Makes "exact" into "could not check", for this reason.
void AddObstacleToVerdict(const std::string& obstacle, Verification& result);

}  // namespace markeb::run
