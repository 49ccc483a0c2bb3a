// Resource variables as plain state, which the NPU can read and update without the CPU.
#pragma once

#include <optional>

#include "formats/tflite/import/part_builder.h"

namespace markeb::tflite {

// The usual streaming model has a CALL_ONCE that sets each resource to a constant, and reads and then assigns each once
// in every inference. This gives the same model with a variable tensor for each resource, and without the handles and
// the initialiser; or nothing for any other model. Its READ_VARIABLE and ASSIGN_VARIABLE must not stay on the CPU.
std::optional<Model> WithResourcesAsVariables(const Model& model);

// Whether `op` is such a READ_VARIABLE or ASSIGN_VARIABLE.
bool IsStateAccess(const Subgraph& subgraph, const Operator& op);
Status ImportStateAccess(PartBuilder& part);

}  // namespace markeb::tflite
