// Runs a value's side branches before the trunk goes on, where they leave fewer bytes alive than the value has.
//
//   x -> trunk -> ... -> concat      in file order x waits for the whole trunk; here the head runs first, and only its
//   x -> head ---------> concat      small result waits
#pragma once

#include <vector>

#include "packing/segments.h"

namespace markeb::packing {

// `nodes` are one segment's, in a valid order. Assignments keep their places among the nodes that do not move.
std::vector<ir::NodeId> WithShortBranchesFirst(const ir::Graph& graph, const Segmentation& cut,
                                               const std::vector<ir::NodeId>& nodes);

}  // namespace markeb::packing
