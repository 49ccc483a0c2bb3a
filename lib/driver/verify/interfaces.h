// Whether an application can use a compiled model as it used the source.
#pragma once

#include <string>

#include "driver/run.h"

namespace markeb::driver {

bool HoldsSameValues(const tflite::Tensor& a, const tflite::Tensor& b);

// Each is empty if all is well, and else says what differs.

// The sessions' present entries take and give the same tensors.
std::string CompareInterfaces(const Session& source, const Session& compiled);
// A signature that both have names the same subgraph and tensors.
std::string CompareSignatures(const Session& source, const Session& compiled);
// The compiled model has each signature for a subgraph after the first, which needs no name.
std::string FindLostSignature(const Session& source, const Session& compiled);

}  // namespace markeb::driver
