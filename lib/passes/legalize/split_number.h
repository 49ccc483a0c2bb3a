// An int32 as two digits, for arithmetic whose steps would otherwise overflow.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

// x = high * 2^bits + low, where `low` is signed.
struct SplitNumber {
  ValueId high;
  ValueId low;
};

SplitNumber SplitAt(Rewriter& rewriter, ValueId x, int bits);

// x - 2 * half, where 2 * half may be 2^31.
ValueId LessTwice(Rewriter& rewriter, ValueId x, ValueId half);

}  // namespace markeb::passes
