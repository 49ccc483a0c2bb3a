// Joins elementwise kernels to the kernel before them, where a U85 can hand over the result without memory.
#pragma once

#include "packing/kernel.h"

namespace markeb::packing {

void ChainKernels(PackedGraph& packed);

}  // namespace markeb::packing
