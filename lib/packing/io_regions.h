// With separate I/O regions: where a stream finds its inputs, and leaves its outputs.
#pragma once

#include <map>
#include <vector>

#include "packing/bands.h"

namespace markeb::packing {

// Each segment's inputs lie end to end in one region, and its outputs in another. A file has room for one offset for
// each tensor, so a value that several segments share has the same in all, which may leave gaps. Also sorts the
// segments' lists by those offsets. Variables get none, and a banded input takes one band.
std::map<ir::ValueId, int64_t> LayOutIoRegions(const ir::Graph& graph, std::vector<Segment>& segments,
                                               const std::optional<BandRequest>& bands);

// The last kernel that reads an input region, or -1.
int LastInputReader(const PackedGraph& graph);
// The first kernel that writes an output region, or the count of kernels.
int FirstOutputWriter(const PackedGraph& graph);

}  // namespace markeb::packing
