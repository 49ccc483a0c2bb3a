// Changes to a model's inputs and outputs, so that they are what the firmware has and wants.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file/model.h"
#include "support/context.h"

namespace markeb::tflite {

// For each operator: whether it only quantises a float input, or dequantises to a float output.
std::vector<bool> FloatEdgeOperators(const Subgraph& subgraph);

// Folds those operators away. Their integer tensors take the float ones' places and names. It warns of edges that stay
// float, and returns whether any changed.
bool DropFloatEdges(Model& model, const Context& context);

// Appends those of the named tensors to the outputs that are inside the first subgraph. Returns their printable names.
std::vector<std::string> ExposeTensors(Model& model, const std::vector<std::string>& names);

// `inputs` takes the place of the subgraph's own, in its signatures too.
void ReplaceInputs(Model& model, int subgraph, const std::vector<int>& inputs);

}  // namespace markeb::tflite
