// What the operators do to single elements.
#pragma once

#include "ir/ops.h"

namespace markeb::ir {

// The output stage of `op`; null if it has none.
const OutputStage* StageOf(const Op& op);
OutputStage* StageOf(Op& op);

// What `stage` stores as `output` for an accumulator.
int64_t ApplyStage(const OutputStage& stage, int64_t accumulator, DataType output);
// The same for a value that has been scaled already.
int64_t FinishStage(const OutputStage& stage, int64_t scaled, DataType output);

// The accumulator of `op` for stored operands of type `input`. Shifts use the low 5 bits of `rhs`; x / 0 is 0.
int64_t Combine(const Elementwise& op, int64_t lhs, int64_t rhs, DataType input);

}  // namespace markeb::ir
