// Spends spare SRAM on the weights that save most time for their size, by keeping them there between inferences.
#pragma once

#include <functional>

#include "front/offers.h"

namespace markeb::front {

// The SRAM that an offer leaves of what it may have. Negative if it breaks any limit.
using Spare = std::function<int64_t(const Offer&)>;

// The fastest form of `offer`, which is of one subgraph, that keeps within the limits; or else `offer` itself. The
// weights lie from `floor_bytes` up in their region, or above the plan.
StatusOr<Offer> WithResidentWeights(Offers& offers, const Offer& offer, int64_t floor_bytes, const Spare& spare,
                                    const Context& context);

}  // namespace markeb::front
