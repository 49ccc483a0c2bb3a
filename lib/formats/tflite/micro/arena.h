// How much arena TFLite Micro needs for a file. docs/firmware.md gives the method.
#pragma once

#include <set>
#include <utility>

#include "formats/tflite/file/model.h"
#include "model/program.h"

namespace markeb::tflite {

using TensorKey = std::pair<int, int>;  // A subgraph, and a tensor of it.

struct ArenaUse {
  int64_t planned_bytes = 0;    // Up to the end of the last tensor that the file places.
  int64_t unplanned_bytes = 0;  // What the run-time's planner adds for the others.
};

// Tensors only, without those in `left_out`.
ArenaUse MeasureArena(const Model& model, const std::set<TensorKey>& left_out);

model::MicroArena EstimateMicroArena(const Model& model);

}  // namespace markeb::tflite
