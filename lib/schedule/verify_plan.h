// Replays a plan on memory that records whose bytes it holds, box by box and to the byte. It uses none of the search's
// figures, so it finds what a check of the commands alone cannot:
//
//   write rows 0-1 of a, into a ring of 2 rows
//   write row 2 of a                               it lands on row 0
//   read rows 0-1 of a                             fails: the bytes hold data, but not row 0
#pragma once

#include "schedule/plan.h"
#include "support/context.h"

namespace markeb::schedule {

// Succeeds if every read finds the value it expects, and the outputs are whole at the end.
Status VerifyPlan(const Plan& plan, const Context& context);

}  // namespace markeb::schedule
