// The pipeline: a source model in; a compiled model and its report out.
#pragma once

#include <optional>

#include "driver/options.h"
#include "model/model.h"
#include "report/report.h"

namespace markeb::driver {

// One pass through the pipeline.
struct Build {
  report::Report report;
  StatusOr<Bytes> file;  // This and the next are as in model::Package.
  Status starts_on_micro;
  bool has_bare_form = false;
};

struct Compiled {
  Options options;
  Build main;
  // For firmware without an interpreter, where the state's form must differ from the file's.
  std::optional<Build> bare;
  Status why_not_bare;

  const report::Report& WithoutInterpreter() const { return bare ? bare->report : main.report; }
};

StatusOr<Compiled> Compile(const model::Model& model, const Options& options, const Context& context);

}  // namespace markeb::driver
