// Finds, from all the views of a storage, how it divides into rows and whether it may be kept in bricks.
#pragma once

#include "packing/kernel.h"
#include "target/npu.h"

namespace markeb::packing {

void ShapeStorages(const target::Npu& npu, PackedGraph& packed);

}  // namespace markeb::packing
