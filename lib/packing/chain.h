// Joins elementwise kernels to the kernel before them, where a U85 can hand over the result without memory.
#pragma once

#include <functional>

#include "packing/kernel.h"

namespace markeb::packing {

// Whether `linked` should take the place of `head` and `next`.
using LinkTest = std::function<bool(const PackedGraph&, const Kernel& head, const Kernel& next, const Kernel& linked)>;

void ChainKernels(PackedGraph& packed, const LinkTest& pays);

}  // namespace markeb::packing
