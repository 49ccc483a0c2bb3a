// The pipeline: a source model in; a compiled model and its report out.
#pragma once

#include <optional>

#include "driver/stages.h"

namespace markeb::driver {

struct Compiled {
  Options options;
  std::shared_ptr<const model::Model> source;  // For the self-tests, so none for a linked model.
  Build main;
  // For firmware without an interpreter, where the state's form must differ from the file's.
  std::optional<Build> bare;
  Status why_not_bare;

  const report::Report& WithoutInterpreter() const { return bare ? bare->report : main.report; }
};

StatusOr<Compiled> Compile(std::shared_ptr<const model::Model> model, const Options& options, const Context& context);

}  // namespace markeb::driver
