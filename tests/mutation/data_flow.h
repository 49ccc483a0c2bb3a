// Follows bytes through one command stream: which results are read, and where copied constants came from.
#pragma once

#include <map>
#include <vector>

#include "formats/tflite/micro/streams.h"
#include "sim/operation.h"

namespace markeb::mutation {

// Where each byte that a command reads lies in the stream's constants. Empty if some byte is no constant.
using Origins = std::vector<int64_t>;

struct KernelFlow {
  sim::Kernel kernel;
  std::vector<bool> is_read;  // For each element of the result: a later command of this stream reads it.
  Origins weights;            // One stream after another, as are the scales.
  Origins scales;
  Origins table;
};

// By the offset of the command.
using DataFlow = std::map<int64_t, KernelFlow>;

// The stream must keep inside its regions.
StatusOr<DataFlow> FollowData(const tflite::Stream& stream);

}  // namespace markeb::mutation
