// What some drivers and run-times in the field do differently from today's, and which of that a file can bear.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::driver {

struct Habits {
  // Before October 2024, Arm's driver has the whole cache invalidated, unwritten lines too, for a tensor of no bytes.
  bool null_bases = false;
  // Region 2 is then wherever the plan puts its tensor.
  bool no_fast_memory = false;
  // Before February 2023, TFLite Micro places variables itself, and reads every subgraph's offsets from the plan's
  // start.
  bool ignored_offsets = false;
  // NXP's delegate copies an operator's inputs, variables too, into an arena of its own, and only its outputs back.
  bool copied_inputs = false;
};

// The plan as a run-time with `ignored_offsets` reads it.
void IgnoreOffsets(tflite::Model& model);

// Whether a base that the run-time passes for this `ethos-u` operator is null.
bool HasNullBase(const tflite::Subgraph& subgraph, const tflite::Operator& op);

}  // namespace markeb::driver
