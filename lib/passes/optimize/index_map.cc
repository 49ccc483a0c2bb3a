#include "passes/optimize/index_map.h"

#include "support/math.h"

namespace markeb::passes {

IndexMap::IndexMap(const ir::Dims& shape) : axes_(shape.size()) {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1) axes_[axis] = {{shape[axis], stride}};
  }
}

IndexMap::Digits IndexMap::Joined(std::span<const Digits> axes) {
  Digits joined;
  for (const Digits& digits : axes) {
    for (const Digit& digit : digits) {
      if (!joined.empty() && joined.back().stride == digit.size * digit.stride) {
        joined.back() = {joined.back().size * digit.size, digit.stride};
      } else {
        joined.push_back(digit);
      }
    }
  }
  return joined;
}

bool IndexMap::Follow(const ir::Op& op, const ir::Dims& shape) {
  if (const auto* transpose = std::get_if<ir::Transpose>(&op)) {
    std::vector<Digits> permuted;
    for (int64_t axis : transpose->permutation) permuted.push_back(std::move(axes_[axis]));
    axes_ = std::move(permuted);
    return true;
  }
  if (const auto* slice = std::get_if<ir::Slice>(&op)) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!SliceAxis(axes_[axis], slice->begin[axis], shape[axis], slice->step[axis])) return false;
    }
    return true;
  }
  return std::holds_alternative<ir::Reshape>(op) && Reshape(shape);
}

bool IndexMap::Reshape(const ir::Dims& shape) {
  Digits left = Joined(axes_);
  axes_.assign(shape.size(), {});
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t size = shape[axis]; size > 1;) {
      Digit& lowest = left.back();
      const int64_t taken = std::min(size, lowest.size);
      if (size % taken != 0 || lowest.size % taken != 0) return false;
      axes_[axis].insert(axes_[axis].begin(), {taken, lowest.stride});
      size /= taken;
      lowest = {lowest.size / taken, lowest.stride * taken};
      if (lowest.size == 1) left.pop_back();
    }
  }
  return true;
}

bool IndexMap::SliceAxis(Digits& digits, int64_t begin, int64_t size, int64_t step) {
  while (!digits.empty()) {
    int64_t below = 1;
    for (size_t i = 1; i < digits.size(); ++i) below *= digits[i].size;
    Digit& top = digits.front();
    offset_ += begin / below * top.stride;
    if (begin / below != (begin + (size - 1) * step) / below) {
      // The top digit varies, so the lower ones must stay whole.
      if (below > 1 && (step > 1 || begin % below != 0 || size % below != 0)) return false;
      top = {size / below, top.stride * step};
      return true;
    }
    begin %= below;
    digits.erase(digits.begin());
  }
  return true;
}

}  // namespace markeb::passes
