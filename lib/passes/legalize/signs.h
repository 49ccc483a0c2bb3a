// Proves that a softmax's last product is never negative, which a single range for each value cannot show.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// It relies on the importers, which count the leading zeros of positive values only.
bool IsNeverNegative(Rewriter& rewriter, ValueId x);

}  // namespace markeb::passes
