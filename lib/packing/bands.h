// An image that arrives in bands. A 3x3 convolution of stride 2, with bands of 4 rows:
//
//   rows there    0-3     2-7     6-11       so 2 rows are kept, and the window holds 6
//   rows done     0       1-2     3-4
#pragma once

#include <optional>

#include "packing/kernel.h"

namespace markeb::packing {

struct BandRequest {
  int source_tensor = -1;  // An input of the graph.
  int64_t image_rows = 0;
  int64_t band_rows = 0;
};

// The rows of the image that the reader needs for the rows `result_rows` of its result.
Range ImageRows(const PackedGraph& graph, const BandedInput& banded, Range result_rows);

// Nothing unless one kernel reads `image`, and a window spares some rows. The storage's rows must be the image's.
std::optional<BandedInput> FindBandReader(const PackedGraph& graph, StorageId image, int64_t band_rows);

// The bytes of a pixel as the first kernel that reads `image` sees it, if those tile a row. A copy that agrees with its
// readers on that can be a ring of bricks.
std::optional<int64_t> PixelBytesOfReaders(const PackedGraph& graph, StorageId image);

}  // namespace markeb::packing
