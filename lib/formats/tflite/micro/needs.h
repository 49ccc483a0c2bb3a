// What a compiled .tflite file needs of the driver and the run-time that not every one gives.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/micro/streams.h"

namespace markeb::tflite {

inline constexpr char kNeedsPlannedVariables[] =
    "TFLite Micro of February 2023 or later, for the state in its arena: an older one and NXP's delegate give wrong "
    "results";

// Each completes "It needs ...".
std::vector<std::string> RuntimeNeeds(const Model& model, const std::vector<Stream>& streams,
                                      std::vector<std::string> driver_needs);

// Whether TFLite Micro puts the lone input and the lone output of a stream with separate I/O regions in one place, and
// nothing else there.
bool IoRegionsCoincide(const Subgraph& subgraph, const NpuOperatorView& view);

// TFLite Micro passes an operator's own tensors as regions 3 and up, whatever they are. So it gives separate I/O
// regions only to an operator with one input, one output and no state, and only if the plan keeps those clear of
// all else.
bool MicroPassesRegions(const Model& model, const std::vector<Stream>& streams);

}  // namespace markeb::tflite
