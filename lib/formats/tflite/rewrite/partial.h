// Does the part of an operator's work that is known while compiling, as it is in a copy of a loop's body.
#pragma once

#include <vector>

#include "formats/tflite/rewrite/editor.h"
#include "support/status.h"

namespace markeb::tflite {

// Takes an operator whose outputs are new, and returns the tensors that hold its results. Constants are computed, out
// of the budget. A value that is dequantised and quantised again is the value itself. And a list of tensors, which
// converters update by cutting and joining all of it in every turn, is joined once.
//
// It refuses an operator whose shapes do not follow from constants.
StatusOr<std::vector<int>> AppendPartlyEvaluated(Editor& editor, Operator op, int64_t& budget_bytes);

// For an operator after a loop: fixes the open shapes of its results, if they now follow from its inputs, and does the
// arithmetic on shapes that waited for that.
void CloseShapes(Editor& editor, const Operator& op, int64_t& budget_bytes);

}  // namespace markeb::tflite
