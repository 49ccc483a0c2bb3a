// TOSA widens data to int32 before most arithmetic. These rules find the 8- and 16-bit operations that it stands for.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// Sums, extremes, products and scaled additions read the narrow values that their operands were widened from.
Replacement NarrowArithmetic(Rewriter& rewriter, const Site& site);
// Several operators that depend on nothing but one 8-bit value become one table. Run it after NarrowArithmetic has
// settled, whose patterns it would hide.
Replacement TabulateByteFunction(Rewriter& rewriter, const Site& site);

// Arithmetic on a column of int32 values, such as one for each row of a softmax, runs along the channels, where the
// hardware works on many at once.
Replacement SpreadOverChannels(Rewriter& rewriter, const Site& site);

}  // namespace markeb::passes
