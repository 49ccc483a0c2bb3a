// The one function from a box of a kernel's result to what it reads. It works in the views' own coordinates, so a
// slice is padded at its own edges and never sees its neighbours.
#pragma once

#include "packing/kernel.h"

namespace markeb::packing {

struct Reach {
  Box box;        // Of the operand's view.
  Window window;  // With the padding that this box's windows touch.
  ResizeAxis resize_y;
  ResizeAxis resize_x;
};

Reach Footprint(const Kernel& kernel, size_t operand, const Box& result);

// The box of the output's view that `result` is stored in.
Box StoredBox(const Kernel& kernel, const Box& result);

// The rows `rows` of the result, at full width and depth.
inline Box Stripe(const Kernel& kernel, Range rows) {
  return {{rows.begin, 0, 0}, {rows.size(), kernel.shape.w, kernel.shape.c}};
}

// A stripe may start only at a multiple of this many rows.
int64_t RowGranule(const Kernel& kernel);

// Whether each result element reads only the operand's element at its own position.
bool IsPointwise(const Kernel& kernel, size_t operand);

// Whether the kernel can stop after any row of its result, and each of those touches one row of the view's storage.
// `windowed` is for the operand that the kernel's window slides over.
bool GoesRowByRow(const PackedGraph& graph, const Kernel& kernel, const View& view, bool windowed);

// The rows of `storage` that a box of one of its views touches.
Range StorageRows(const Storage& storage, const View& view, const Box& box);

// The kernel that computes only `result`.
Kernel Restricted(const Kernel& kernel, const Box& result);

}  // namespace markeb::packing
