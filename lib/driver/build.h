// One pass through the pipeline, with every choice that precedes it made.
#pragma once

#include "driver/compile.h"
#include "driver/state.h"

namespace markeb::driver {

struct Request {
  const Model* source = nullptr;
  const Options* options = nullptr;
  const target::Target* target = nullptr;
  schedule::Options schedule;  // With the budget resolved.
  StateChoice state;
  bool keeps_resources = false;  // They could be on the NPU, but for `state`.
  bool least_memory = false;     // Import the operators that have two forms in the smaller.
};

StatusOr<Program> Build(const Request& request, const Context& context);

}  // namespace markeb::driver
