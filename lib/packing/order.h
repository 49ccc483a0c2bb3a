// The order of the nodes within each segment.
#pragma once

#include "packing/segments.h"

namespace markeb::packing {

// Cuts `graph` into segments, and runs each in file order or depth first, and with short branches first or not,
// whichever keeps fewer bytes alive.
Segmentation OrderSegments(const ir::Graph& graph);

}  // namespace markeb::packing
