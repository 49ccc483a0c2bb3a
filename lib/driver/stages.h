// The stages of a compile, each over all of a model's subgraphs. compile.cc runs them in order.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "driver/options.h"
#include "front/choose.h"
#include "model/model.h"

namespace markeb::driver {

struct Job {
  const model::Model& model;
  const Options& options;
  const target::Target& target;
  bool is_bare = false;  // See model::ImportRequest.
  bool optimises = true;
};

// Gives each operator to the NPU or the CPU.
StatusOr<std::unique_ptr<model::Source>> Import(const Job& job, const Context& context);

// Leaves only primitive operators, in as few runs on the NPU as possible. There is an entry for each subgraph, which is
// empty if nothing of that runs on the NPU. It refers to the three arguments, to make leaner graphs when asked.
using Subjects = std::vector<std::optional<front::Subject>>;
StatusOr<Subjects> RunPasses(const Job& job, const model::Source& source, const Context& context);

StatusOr<front::Choice> Schedule(const Job& job, const model::Source& source, Subjects subjects,
                                 const Context& context);

// Writes the commands and the constants, and checks them.
Status Lower(const Job& job, front::Choice& choice, const Context& context);

}  // namespace markeb::driver
