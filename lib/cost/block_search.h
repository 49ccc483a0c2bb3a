// What ChooseBlocking minimises.
#pragma once

#include "cost/operation_model.h"

namespace markeb::cost {

// Among blocks of about the same speed, the one with less traffic leaves the bus to the DMA and uses less energy.
// The charge for each block keeps away from tiny ones, which no measured stream has, so the model may flatter them.
constexpr double Score(const Breakdown& breakdown) {
  return breakdown.total + breakdown.fill + breakdown.drain + (breakdown.port[0] + breakdown.port[1]) / 32 +
         8 * breakdown.blocks;
}

}  // namespace markeb::cost
