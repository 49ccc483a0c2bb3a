// The operators that TFLite Micro has kernels for.
#pragma once

#include <string>

#include "report/report.h"

namespace markeb::emit {

// The method of MicroMutableOpResolver that adds the operator, such as "AddConv2D", or "" if there is none.
std::string ResolverMethod(const report::RuntimeOperator& op);

}  // namespace markeb::emit
