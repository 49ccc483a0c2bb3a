// Short runs of nodes that the import of every source format needs.
#pragma once

#include <span>

#include "ir/builder.h"

namespace markeb::ir {

// `shape` with leading axes of size 1, up to `rank`.
Dims WithRank(Dims shape, size_t rank);
// The product of the axes [begin, end).
int64_t AxesProduct(const Dims& shape, size_t begin, size_t end);

// lhs `function` rhs on the stored integers.
ValueId AddPlain(Builder& builder, Function function, ValueId lhs, ValueId rhs, DataType element,
                 OutputStage stage = {});
// The same with one number of the other operand's type.
ValueId AddPlain(Builder& builder, Function function, ValueId lhs, int64_t rhs, DataType element,
                 OutputStage stage = {});
ValueId AddPlain(Builder& builder, Function function, int64_t lhs, ValueId rhs, DataType element,
                 OutputStage stage = {});

// The value of `x` in another type, or its low bits where that type is too narrow.
ValueId AddCast(Builder& builder, ValueId x, DataType element);
// `table` has a result for each value of the 8-bit `x`, from the least up. `element` has 8 or 32 bits.
ValueId AddByteTable(Builder& builder, ValueId x, std::vector<int32_t> table, DataType element);

// Truth values are bytes that hold 0 or 1.
ValueId AddComparison(Builder& builder, ValueId lhs, ValueId rhs, Elementwise comparison, DataType element);
ValueId AddIsNonZero(Builder& builder, ValueId x, DataType element);
ValueId AddSelect(Builder& builder, ValueId condition, ValueId if_true, ValueId if_false);

ValueId AddTile(Builder& builder, ValueId x, const Dims& multiples);
// The given positions along `axis`, as one slice for each evenly spaced run of them.
ValueId AddTake(Builder& builder, ValueId x, size_t axis, std::span<const int64_t> positions);
// How many slices AddTake makes.
int64_t CountRuns(std::span<const int64_t> positions);

}  // namespace markeb::ir
