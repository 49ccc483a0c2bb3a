// How much arena TFLite Micro needs for a file. docs/firmware.md gives the method.
#pragma once

#include <set>
#include <utility>

#include "formats/tflite/file/model.h"
#include "report/report.h"

namespace markeb::driver {

using TensorKey = std::pair<int, int>;  // A subgraph, and a tensor of it.

struct ArenaUse {
  int64_t planned_bytes = 0;    // Up to the end of the last tensor that the file places.
  int64_t unplanned_bytes = 0;  // What the run-time's planner adds for the others.
};

// Tensors only, without those in `left_out`.
ArenaUse MeasureArena(const tflite::Model& model, const std::set<TensorKey>& left_out);

// A model that was assembled still holds the source's unused tensors, which its file will not.
enum class Origin : uint8_t { kRead, kAssembled };

report::MicroArena EstimateMicroArena(const tflite::Model& model, Origin origin);

}  // namespace markeb::driver
