// What firmware must know of a .tflite file, whether markeb has just assembled it or any compiler wrote it.
#pragma once
#include "formats/tflite/micro/streams.h"
#include "model/outline.h"

namespace markeb::tflite {

// All but the size of the file.
model::Program DescribeProgram(const Model& model, const std::vector<Stream>& streams);

// Fills in the CPU's time for each operator of `outline`, which is of that subgraph. An initialiser counts for nothing.
void AddCpuCycles(const Model& model, int64_t subgraph, model::Subgraph& outline);

}  // namespace markeb::tflite
