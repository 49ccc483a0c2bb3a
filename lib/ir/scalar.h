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

// The result of a Convert or an Elementwise for the stored elements of its first and last operand.
int64_t ApplyPointwise(const Op& op, int64_t first, int64_t last, DataType input, DataType output);

// Newton's first guess at 1 / h is kNewtonBias + kNewtonSlope * h, with 29 fraction bits.
inline constexpr int64_t kNewtonBias = 1515870810;    // 48 / 17
inline constexpr int64_t kNewtonSlope = -1010580540;  // -32 / 17
inline constexpr int kNewtonSteps = 3;
// 1 / h with 29 fraction bits, for h from 0.5 to 1 with 31.
int64_t NewtonReciprocal(int64_t h);

// Replaces the stored elements of one row by their results.
void ApplySoftmax(const Softmax& op, Dims& row, DataType input, DataType output);

}  // namespace markeb::ir
