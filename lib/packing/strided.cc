#include "packing/strided.h"

namespace markeb::packing {

Strided Dense(StorageId storage, const ir::Type& type) {
  Strided dense{storage, type.element, 0, type.shape, ir::Dims(type.shape.size())};
  int64_t stride = SizeOf(type.element);
  for (size_t axis = type.shape.size(); axis-- > 0;) {
    dense.strides[axis] = stride;
    stride *= type.shape[axis];
  }
  return dense;
}

Strided Sliced(const Strided& whole, const ir::Slice& slice, const ir::Dims& shape) {
  Strided part = whole;
  part.shape = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    part.offset += slice.begin[axis] * whole.strides[axis];
    if (shape[axis] > 1) part.strides[axis] *= slice.step[axis];
  }
  return part;
}

Strided Transposed(const Strided& source, const ir::Dims& permutation) {
  Strided result = source;
  for (size_t axis = 0; axis < permutation.size(); ++axis) {
    result.shape[axis] = source.shape[permutation[axis]];
    result.strides[axis] = source.strides[permutation[axis]];
  }
  return result;
}

Strided Reversed(const Strided& source, int64_t axis) {
  Strided result = source;
  result.offset += (source.shape[axis] - 1) * source.strides[axis];
  result.strides[axis] = -source.strides[axis];
  return result;
}

Strided BroadcastTo(const Strided& source, const ir::Dims& shape) {
  Strided result = source;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (source.shape[axis] != shape[axis]) result.strides[axis] = 0;
  }
  result.shape = shape;
  return result;
}

std::optional<Strided> Reshaped(const Strided& source, const ir::Dims& shape) {
  Strided result{source.storage, source.type, source.offset, shape, ir::Dims(shape.size(), SizeOf(source.type))};
  // From the last axis on, each new axis is cut from a run of evenly spaced elements, grown as needed.
  size_t next = source.shape.size();
  int64_t run = 1;
  int64_t stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    while (run % shape[axis] != 0) {
      if (next == 0) return std::nullopt;
      if (source.shape[--next] == 1) continue;
      if (run == 1) stride = source.strides[next];
      if (source.strides[next] != run * stride) return std::nullopt;
      run *= source.shape[next];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result;
}

std::optional<Strided> Reinterpreted(const Strided& source, const ir::Type& type) {
  const int64_t size = SizeOf(type.element);
  ir::Dims shape = type.shape;
  shape.push_back(size);
  std::optional<Strided> result = Reshaped(InPieces(source, DataType::kInt8), shape);
  if (!result || !HasContiguousChannels(*result) || result->offset % size != 0) return std::nullopt;
  result->type = type.element;
  result->shape.pop_back();
  result->strides.pop_back();
  for (size_t axis = 0; axis < result->shape.size(); ++axis) {
    if (result->shape[axis] > 1 && result->strides[axis] % size != 0) return std::nullopt;
  }
  return result;
}

Strided InPieces(const Strided& source, DataType piece) {
  Strided result = source;
  result.type = piece;
  result.shape.push_back(SizeOf(source.type) / SizeOf(piece));
  result.strides.push_back(SizeOf(piece));
  return result;
}

bool IsDense(const Strided& strided) {
  Strided dense = Dense(strided.storage, {strided.type, strided.shape});
  dense.offset = strided.offset;
  return SameElements(strided, dense);
}

bool HasContiguousChannels(const Strided& strided) {
  return strided.shape.empty() || strided.shape.back() == 1 || strided.strides.back() == SizeOf(strided.type);
}

bool SameElements(const Strided& a, const Strided& b) {
  if (a.storage != b.storage || a.offset != b.offset || a.shape != b.shape) return false;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

View MakeView(const Strided& strided, int64_t offset, Hwc shape, int64_t stride_y, int64_t stride_x) {
  if (shape.w == 1) stride_x = shape.c * SizeOf(strided.type);
  if (shape.h == 1) stride_y = shape.w * stride_x;
  return {strided.storage, strided.type, shape, offset, stride_y, stride_x};
}

View ImageOf(const Strided& strided, int64_t index) {
  return MakeView(strided, strided.offset + index * strided.strides[0],
                  {strided.shape[1], strided.shape[2], strided.shape[3]}, strided.strides[1], strided.strides[2]);
}

}  // namespace markeb::packing
