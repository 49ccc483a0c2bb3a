// Cutting a sequence into the slices that make its bitstream shortest.
#pragma once

#include "weights/mapping.h"

namespace markeb::weights {

struct IndexedMapping {
  Mapping mapping;
  ByValue<uint16_t> indices;
};

struct Slice {
  size_t begin = 0;
  size_t end = 0;
  int mapping = 0;  // Into Slicing::mappings.
  Coding coding;
};

struct Slicing {
  std::array<IndexedMapping, 4> mappings;  // Direct and palette; then the same for slices with zero runs.
  std::vector<Slice> slices;
};

// `values` holds 1 to kMaxSliceIndices values.
Slicing ChooseSlices(Sequence values);

}  // namespace markeb::weights
