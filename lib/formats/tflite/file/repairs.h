// Mends what tools that edit models leave behind, and what LiteRT and TFLite Micro both put up with.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// Gives each value a tensor of its own where an operator writes over an input, a constant or an earlier result.
void SeparateWrites(Model& model);

// A signature is stale if it names a tensor that is no input or output. It is pointed at the right one where only one
// can be meant, and dropped otherwise. Returns a warning for each.
std::vector<std::string> RepairSignatures(Model& model);

// Removes the content of the subgraphs that can never run. Returns whether there were any.
bool EmptyUnusedSubgraphs(Model& model);

}  // namespace markeb::tflite
