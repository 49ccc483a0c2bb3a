// A job on the NPU costs the CPU about as much as a few small operators. So one is not worth starting for reshapes and
// loop counters alone.
#pragma once

#include <map>
#include <string>

#include "formats/tflite/file/model.h"
#include "model/assign.h"

namespace markeb::tflite {

// The operators of such jobs, each with its reason to stay on the CPU.
std::map<int, std::string> OperatorsOfNeedlessJobs(const Subgraph& subgraph, const model::ImportedSubgraph& imported);

}  // namespace markeb::tflite
