// TOSA graphs as sources: loaded, imported and run.
#pragma once

#include "driver/model.h"
#include "driver/run.h"
#include "formats/tflite/import/import.h"

namespace markeb::driver {

// Fills Model::tosa, and Model::tflite with a shell: the same tensors, and a custom operator named after each operator.
StatusOr<Model> LoadTosaModel(ByteSpan file);

// TOSA has no CPU to fall back on, so an operator that the target cannot run is an error. It gives the operator, the
// rule and the NPUs that could run it.
StatusOr<tflite::ImportedSubgraph> ImportTosaGraph(const Model& model, const target::Target& target,
                                                   const Context& context);

// Runs the graph with the reference kernels.
StatusOr<std::unique_ptr<Session>> OpenTosaSession(ByteSpan file, const Context& context);

}  // namespace markeb::driver
