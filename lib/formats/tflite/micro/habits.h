// What the habits of older drivers and run-times, which model/session.h lists, do to a file.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// The plan as a run-time with `ignored_offsets` reads it.
void IgnoreOffsets(Model& model);

// Whether a base that the run-time passes for this `ethos-u` operator is null.
bool HasNullBase(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
