// The operators that TFLite Micro has kernels for.
#pragma once

#include <string>

namespace markeb::tflite {

// The method of MicroMutableOpResolver that adds the operator, such as "AddConv2D", or "" if there is none.
std::string ResolverMethod(const std::string& kind, bool custom);

}  // namespace markeb::tflite
