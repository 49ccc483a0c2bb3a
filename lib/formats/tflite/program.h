// What firmware must know of a .tflite file, whether markeb has just assembled it or any compiler wrote it.
#pragma once

#include "formats/tflite/micro/streams.h"

namespace markeb::tflite {

// All but the size of the file.
model::Program DescribeProgram(const Model& model, const std::vector<Stream>& streams);

}  // namespace markeb::tflite
