// Which operator of the output file each node belongs to, and which values cross between them.
#pragma once

#include <span>
#include <vector>

#include "packing/kernel.h"

namespace markeb::packing {

struct Segmentation {
  std::vector<Segment> segments;               // Their kernels are not known yet.
  std::vector<std::vector<ir::NodeId>> nodes;  // Of each segment, in order. Inputs and constants are in none.
  std::vector<int> segment_of;                 // For each value; -1 for inputs and constants.
  std::vector<bool> declared;                  // For each value: whether the run-time sees it.
};

// Each opaque node of `order` is a segment, and so is each run of nodes between them.
Segmentation CutIntoSegments(const ir::Graph& graph, std::span<const ir::NodeId> order);

}  // namespace markeb::packing
