// From the graphs of a model to one plan for each, as the goal and the budgets ask.
//
//   ladders   the plans of each subgraph, whatever is asked     ladder.h
//   offers    one plan from each ladder, with their sum         offers.h
//   choice    the offer that the user gets                      objective.h
#pragma once

#include "front/offers.h"
#include "front/request.h"

namespace markeb::front {

// The SRAM that an offer leaves of the request's limits. Negative if it breaks any, that on flash included.
int64_t SpareBytes(const Offer& offer, const Request& request, const target::Target& target);

// Without resident weights.
StatusOr<Offer> PickOffer(const Offers& offers, const Request& request, const Context& context);

StatusOr<Choice> Choose(Offers& offers, const Request& request, const Context& context);

// Among compiles of one model, each of which is within the budgets.
size_t PickForm(std::span<const Cost> forms, const Request& request, const target::Target& target);

}  // namespace markeb::front
