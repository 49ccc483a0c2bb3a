// The functions of one number in a source model, which a compiler may store as tables.
#pragma once

#include <functional>
#include <vector>

#include "formats/tflite/file/model.h"
#include "support/context.h"
#include "support/status.h"

namespace markeb::driver {

// The result for every argument, from the lowest.
using Curve = std::vector<int32_t>;
// `layer` counts operators as DescribeLayers does.
using CurveVisitor = std::function<void(int layer, const Curve&)>;

// Those of each run of elementwise operators from an 8-bit tensor, and of the tables inside a kernel. With `wide`, also
// those of a 16-bit argument or more.
Status VisitCurves(const tflite::Model& model, bool wide, const CurveVisitor& visit, const Context& context);

}  // namespace markeb::driver
