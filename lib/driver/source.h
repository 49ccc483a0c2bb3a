// From one subgraph of a source model, in any format, to IR, with each operator given to the NPU or the CPU.
#pragma once

#include "driver/build.h"
#include "formats/tflite/import/import.h"

namespace markeb::driver {

// An operator goes to the NPU if, tried alone, it can be expanded and lowered.
StatusOr<tflite::ImportedSubgraph> ImportGraph(const Request& request, int subgraph, const Context& context);

// Whether Request::least_memory changes the import.
bool HasLeanerForm(const Model& model);

bool HasVariables(const Model& model);

// The source with its resource variables as state that the NPU keeps, if it has any and the NPU can keep them all.
StatusOr<std::optional<Model>> WithStateOnNpu(const Request& request, const Context& context);

}  // namespace markeb::driver
