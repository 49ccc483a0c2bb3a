// Lays an element-for-element operation of any rank over the hardware's three axes, looping over the rest.
#pragma once

#include <span>
#include <vector>

#include "packing/strided.h"
#include "support/status.h"

namespace markeb::packing {

struct NestOptions {
  int64_t width = 0;             // Of the operands' rows, if known. Keeping it lets them cascade.
  bool fill_channels = false;    // Join columns of few channels, for an engine that pads the depth.
  bool permuted_stores = false;  // The output stage can transpose and reverse the channel axis.
};

// One hardware operation.
struct NestTile {
  Hwc shape;
  StoreOrder order = StoreOrder::kHwc;
  std::vector<View> views;
};

// The operands have one shape, with stride 0 where they are broadcast. The last is the destination, and only it may
// have a negative stride, on one axis.
StatusOr<std::vector<NestTile>> TileNest(std::span<const Strided> operands, const NestOptions& options);

// A row width for `pixels` that have no shape of their own.
int64_t ChooseWidth(int64_t pixels, int64_t preferred);

}  // namespace markeb::packing
