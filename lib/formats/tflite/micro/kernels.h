// What TFLite Micro's reference kernels take. They take less than LiteRT's, so a valid model may stop on the board.
#pragma once

#include <string>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// Why TFLite Micro's own kernel would refuse the operator, at start-up or when it runs, and the remedy. Empty if it
// takes it, or has no kernel of this kind at all.
std::string WhyMicroRefuses(const Subgraph& subgraph, const Operator& op);

// The same for operands that the kernel does not check, but reads as something else, so that its results are rubbish.
std::string WhyMicroMisreads(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
