#include "passes/legalize/split_number.h"

#include "ir/idioms.h"
#include "passes/emit.h"

namespace markeb::passes {

SplitNumber SplitAt(Rewriter& rewriter, ValueId x, int bits) {
  const ValueId high = rewriter.AddConvert(x, {.stage = {.scale = {1, bits}}}, kInt32);
  return {high, LessTwice(rewriter, x, ir::AddPlain(rewriter, Function::kMul, high, int64_t{1} << (bits - 1), kInt32))};
}

ValueId LessTwice(Rewriter& rewriter, ValueId x, ValueId half) {
  return Binary(rewriter, Function::kSub, Binary(rewriter, Function::kSub, x, half, kInt32), half, kInt32);
}

}  // namespace markeb::passes
