// The order of the nodes within each segment.
#pragma once

#include "packing/segments.h"

namespace markeb::schedule {

// Cuts `graph` into segments, and runs each in file order or depth first, whichever keeps fewer bytes alive.
packing::Segmentation OrderSegments(const ir::Graph& graph);

}  // namespace markeb::schedule
