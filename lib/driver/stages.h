// The stages of a compile, each over all of a model's subgraphs. compile.cc runs them in order.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "driver/options.h"
#include "model/model.h"
#include "schedule/plan.h"

namespace markeb::driver {

struct Job {
  const model::Model& model;
  const Options& options;
  const target::Target& target;
  bool is_bare = false;  // See model::ImportRequest.
  bool least_memory = false;
  bool optimises = true;
};

// Each vector has an entry for each subgraph, which is empty if nothing of that runs on the NPU.
using Graphs = std::vector<std::optional<ir::Graph>>;

struct Schedule {
  std::vector<std::optional<schedule::Plan>> plans;
  model::Compilation compilation;  // Laid out, but without commands and constants until Lower.
  int64_t sram_bytes = 0;          // With what the run-time places. Only under a budget.
};

// Gives each operator to the NPU or the CPU.
StatusOr<std::unique_ptr<model::Source>> Import(const Job& job, const Context& context);

// Leaves only primitive operators, in as few runs on the NPU as possible.
StatusOr<Graphs> RunPasses(const Job& job, const model::Source& source, const Context& context);

// The result points into `graphs`.
StatusOr<Schedule> ScheduleWithinBudget(const Job& job, const model::Source& source, const Graphs& graphs,
                                        const Context& context);

// Writes the commands and the constants, and checks them.
Status Lower(const Job& job, const model::Source& source, Schedule& schedule, const Context& context);

}  // namespace markeb::driver
