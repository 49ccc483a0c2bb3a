// Elements by their coordinates. The compiler folds with strides and offsets, so the two can disagree.
#pragma once

#include <span>

#include "formats/tflite/file/model.h"

namespace markeb::reference {

using Coordinates = std::span<const int64_t>;

inline int64_t CountOf(Coordinates shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

// Calls visit(coordinates) for each element of `shape`, in order.
template <typename Visit>
void ForEachElement(Coordinates shape, Visit visit) {
  Shape at(shape.size());
  for (int64_t left = CountOf(shape); left > 0; --left) {
    visit(Coordinates(at));
    for (size_t axis = at.size(); axis-- > 0 && ++at[axis] == shape[axis];) at[axis] = 0;
  }
}

// The place of an element in a tensor of `shape`. As in broadcasting, the last axes are aligned, and an axis of one
// element serves every coordinate.
inline int64_t PlaceOf(Coordinates at, Coordinates shape) {
  at = at.last(shape.size());
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + (shape[axis] == 1 ? 0 : at[axis]);
  return place;
}

// Of an axis that the shape rules have checked.
inline size_t FromFront(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

}  // namespace markeb::reference
