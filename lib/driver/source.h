// From one subgraph of a source model, in any format, to IR, with each operator given to the NPU or the CPU.
#pragma once

#include "driver/model.h"
#include "driver/options.h"
#include "tflite/import/import.h"

namespace markeb::driver {

// An operator goes to the NPU if, tried alone, it can be expanded and lowered. So the choice cannot disagree with the
// back end.
StatusOr<tflite::ImportedSubgraph> ImportGraph(const Model& model, int subgraph, const Options& options,
                                               const target::Target& target, const Context& context);

// The model with its resource variables as state that the NPU keeps, if it has any and the NPU can keep them all.
StatusOr<std::optional<Model>> WithStateOnNpu(const Model& model, const Options& options, const target::Target& target,
                                              const Context& context);

}  // namespace markeb::driver
