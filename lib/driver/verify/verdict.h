// What the inner layers add to the verdict on the visible tensors.
#pragma once

#include <vector>

#include "driver/verify.h"

namespace markeb::driver {

void AddLayersToVerdict(std::vector<LayerCheck> layers, Verification& result);

// Why the layers could not be compared.
enum class Obstacle : uint8_t { kTooFewRuns, kTooLarge };
void AddObstacleToVerdict(Obstacle obstacle, Verification& result);

}  // namespace markeb::driver
