// Replays a plan on memory that records whose bytes it holds. It uses none of the search's figures, so a ring that is
// too short or an overlap that is too tight fails here, where a check of the commands alone would see nothing wrong.
#pragma once

#include "schedule/plan.h"
#include "support/context.h"

namespace markeb::schedule {

// Succeeds if every read finds the value it expects, and the outputs are whole at the end.
Status VerifyPlan(const Plan& plan, const Context& context);

}  // namespace markeb::schedule
