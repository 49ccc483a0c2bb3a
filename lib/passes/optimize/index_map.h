// Where the elements of a chain of reshapes, transposes and slices come from, however the chain spells it.
#pragma once

#include <span>
#include <vector>

#include "ir/ops.h"

namespace markeb::passes {

class IndexMap {
 public:
  // One digit of an index, and how far a step of it moves through the dense source.
  struct Digit {
    int64_t size;
    int64_t stride;
  };
  using Digits = std::vector<Digit>;  // Most significant first; none has size 1.

  // The identity.
  explicit IndexMap(const ir::Dims& shape);

  // Follows `op` to a result of `shape`. Returns false, leaving the map unusable, if digits cannot express that.
  bool Follow(const ir::Op& op, const ir::Dims& shape);

  int64_t offset() const { return offset_; }
  const std::vector<Digits>& axes() const { return axes_; }

  // The digits of several axes as those of one, as few as possible.
  static Digits Joined(std::span<const Digits> axes);

 private:
  bool Reshape(const ir::Dims& shape);
  bool SliceAxis(Digits& digits, int64_t begin, int64_t size, int64_t step);

  int64_t offset_ = 0;
  std::vector<Digits> axes_;
};

}  // namespace markeb::passes
