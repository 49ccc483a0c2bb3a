// Brings float operators between integers into the form that import/float_table.h takes: a row of functions that
// nothing else reads, straight from a DEQUANTIZE to a QUANTIZE. Whatever only moves data then moves the integers.
//
//   DEQUANTIZE, RESHAPE, SQRT, QUANTIZE   ->   DEQUANTIZE, SQRT, QUANTIZE, RESHAPE
//
// In the same way, a float input is quantised before it is moved, and a float output dequantised afterwards.
#pragma once

#include <functional>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// `is_left_to_cpu` says which operators the user keeps from the NPU.
void StraightenFloatIslands(Model& model, const std::function<bool(const Operator&)>& is_left_to_cpu);

}  // namespace markeb::tflite
