// From the graphs of a model to one plan for each, as the goal and the budget ask.
//
//   ladders   the plans of each subgraph, whatever is asked     ladder.h
//   points    one plan from each ladder, with their sum         choose.cc
//   choice    the point that the user gets                      objective.h
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "front/ladder.h"
#include "front/request.h"
#include "model/program.h"

namespace markeb::front {

// The memory that a format's run-time needs for a compilation, which has no commands yet.
using Measurer = std::function<StatusOr<model::Program>(const model::Compilation&)>;

// Each vector has an entry for each subgraph, which is empty if nothing of that runs on the NPU.
struct Choice {
  std::vector<std::unique_ptr<Ladder>> ladders;  // They own the graphs that the rest points into.
  std::vector<std::optional<schedule::Plan>> plans;
  model::Compilation compilation;  // Laid out, but without commands and constants.
  std::vector<schedule::FrontPoint> front;
  std::optional<schedule::FrontPoint> worthwhile_budget;  // Only for Performance without a limit.
};

// Without `measure`, the run-time adds nothing to the arena.
StatusOr<Choice> Choose(std::vector<std::optional<Subject>> subjects, const target::Target& target,
                        const Request& request, const Measurer& measure, const Context& context);

}  // namespace markeb::front
