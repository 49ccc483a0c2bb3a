// Operators whose constants leave their input no say. Pruned and badly calibrated networks have them.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// True only where that is certain: a product with zeros, or a filter whose every channel is all zeros or has a bias
// that holds it beyond the result's range.
bool IgnoresItsInput(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
