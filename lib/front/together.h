// Plans for models that take turns in one arena. It is as large as the largest needs, so the others may fill it too.
#pragma once

#include <span>
#include <vector>

#include "front/offers.h"
#include "front/request.h"

namespace markeb::front {

struct Contender {
  Offers* offers = nullptr;
  Request request;  // Its own limits hold as if it were alone.
  Offer alone;      // What it would get then.
};

// One offer for each. With a limit on the board's SRAM they are the fastest that fit together, but for a
// few cycles that save much flash; without, the arena is
// the largest of those that the models would get alone. If none fit they are the nearest, which the caller must check:
// shared tables and CPU constants may yet make them fit.
StatusOr<std::vector<Offer>> PickTogether(std::span<const Contender> contenders, const Request& board,
                                          const Context& context);

}  // namespace markeb::front
