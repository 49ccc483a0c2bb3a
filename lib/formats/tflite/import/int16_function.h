// Any function of an int16, exactly, although the NPU's tables have only 256 entries.
//
// The 65,536 arguments are cut into 256 segments, and a polynomial is fitted to each. Where that rounds to another
// result than the float kernels do, a patch is added: stray arguments one for each segment at a time, and a stretch
// with many, as at a kink or a pole, from a table of its own.
#pragma once

#include <span>

#include "ir/idioms.h"
#include "support/status.h"

namespace markeb::tflite {

// Both lists have an entry for each argument, from the least. `unrounded` only guides the fit. It refuses a function
// that needs too many patches.
StatusOr<ir::ValueId> AddInt16Function(ir::Builder& builder, ir::ValueId x, std::span<const int32_t> results,
                                       std::span<const double> unrounded, DataType element);

}  // namespace markeb::tflite
