// A float resource variable whose value is only ever quantised, and always alike, can be held as those integers.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// Each such read gains a DEQUANTIZE and each assignment a QUANTIZE, which islands.h then takes away.
void HoldStateAsIntegers(Model& model);

}  // namespace markeb::tflite
