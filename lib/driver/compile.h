// The pipeline: a source model in; a compiled model and its report out.
#pragma once

#include <memory>
#include <vector>

#include "driver/inspect.h"
#include "driver/model.h"
#include "driver/options.h"
#include "report/report.h"

namespace markeb::driver {

struct Program {
  Options options;
  Format source_format = Format::kTflite;
  tflite::Model model;
  std::vector<Stream> streams;  // Point into `model`.
  Bytes file;                   // `model` as a .tflite file.
  report::Report report;
  // For firmware without an interpreter, where the state's form must differ from the file's.
  std::shared_ptr<const Program> bare;
  Status why_not_bare;

  const Program& WithoutInterpreter() const { return bare ? *bare : *this; }
};

StatusOr<Program> Compile(const Model& source, const Options& options, const Context& context);

}  // namespace markeb::driver
