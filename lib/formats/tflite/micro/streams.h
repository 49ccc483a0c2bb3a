// The command streams of a compiled .tflite file, whichever compiler wrote it.
#pragma once

#include <vector>

#include "formats/tflite/file/compiled.h"
#include "model/program.h"

namespace markeb::tflite {

// One `ethos-u` operator. Its spans point into the model.
struct Stream : model::Stream {
  NpuOperatorView view;
  bool has_separate_regions = false;  // For its inputs and outputs.
};

StatusOr<std::vector<Stream>> FindStreams(const Model& model);

// The size of the stream's region 2, or 0 if its tensor only stands in for one.
int64_t FastBytes(const Subgraph& subgraph, const Stream& stream);
// Whether that tensor is planned clear of the arena's.
bool FastScratchHasRoom(const Subgraph& subgraph, const Stream& stream);

}  // namespace markeb::tflite
