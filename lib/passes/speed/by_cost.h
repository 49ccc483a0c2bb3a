// Chooses between exact forms of one node. Each is expanded by itself, and priced as the scheduler would.
#pragma once

#include <optional>
#include <span>

#include "passes/rewriter.h"

namespace markeb::passes {

// Of what `form` makes of the draft, or without one of the draft as it is. Empty if the NPU cannot run that. The form
// sees only the draft and its constant operands.
std::optional<int64_t> PriceOf(const Rewriter& rewriter, const Draft& draft, Rule form = nullptr);

// kKeep unless one of the forms is cheaper than the draft.
Replacement Cheapest(Rewriter& rewriter, const Draft& draft, std::span<const Rule> forms);

// An entry of a rule list.
template <Rule... kForms>
Replacement ByCost(Rewriter& rewriter, const Draft& draft) {
  constexpr Rule kAll[] = {kForms...};
  return Cheapest(rewriter, draft, kAll);
}

}  // namespace markeb::passes
