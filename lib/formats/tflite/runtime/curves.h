// The functions of one number in a source model, which a compiler may store as tables.
#pragma once

#include "formats/tflite/file/model.h"
#include "model/session.h"

namespace markeb::tflite {

// Those of each run of elementwise operators from an 8-bit tensor, and of the tables inside a kernel. With `wide`, also
// those of a 16-bit argument or more.
Status VisitCurves(const Model& model, bool wide, const model::CurveVisitor& visit, const Context& context);

}  // namespace markeb::tflite
