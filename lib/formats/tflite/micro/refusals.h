// Whether TFLite Micro can run what a compiled model leaves on the CPU.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// One sentence for each kind of CPU operator of the compiled model that TFLite Micro's kernel would refuse, naming the
// first such operator (by its number in the source) and the remedy.
std::vector<std::string> MicroRefusals(const Model& compiled);

}  // namespace markeb::tflite
