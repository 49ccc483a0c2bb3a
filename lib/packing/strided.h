// Where the elements of a value of any rank lie in a storage. Slices, transposes and most reshapes only change this.
#pragma once

#include <optional>

#include "packing/kernel.h"

namespace markeb::packing {

struct Strided {
  StorageId storage;
  DataType type = DataType::kInt8;
  int64_t offset = 0;
  ir::Dims shape;
  ir::Dims strides;  // In bytes. That of an axis of size 1 means nothing.
};

Strided Dense(StorageId storage, const ir::Type& type);
Strided Sliced(const Strided& whole, const ir::Slice& slice, const ir::Dims& shape);
Strided Transposed(const Strided& source, const ir::Dims& permutation);
Strided Reversed(const Strided& source, int64_t axis);
// The same elements, repeated along the axes of size 1.
Strided BroadcastTo(const Strided& source, const ir::Dims& shape);

// These are empty where strides cannot express the result.
std::optional<Strided> Reshaped(const Strided& source, const ir::Dims& shape);
std::optional<Strided> Reinterpreted(const Strided& source, const ir::Type& type);

// Each element as a new last axis of narrower ones.
Strided InPieces(const Strided& source, DataType piece);

bool IsDense(const Strided& strided);
// The hardware can step over rows and columns, but not over channels.
bool HasContiguousChannels(const Strided& strided);
bool SameElements(const Strided& a, const Strided& b);

// Gives the axes of size 1 the strides of a dense map, so that equal views compare equal.
View MakeView(const Strided& strided, int64_t offset, Hwc shape, int64_t stride_y, int64_t stride_x);
// Image `index` of an [N,H,W,C] value with contiguous channels.
View ImageOf(const Strided& strided, int64_t index);

}  // namespace markeb::packing
