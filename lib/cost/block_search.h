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

// The two timing models agree on most blocks. Where they do not, the fitted one may be wrong too, so a block that only
// it likes is a poor bet.
constexpr double Hedged(double calibrated, double nominal) { return 0.8 * calibrated + 0.2 * nominal; }

}  // namespace markeb::cost
