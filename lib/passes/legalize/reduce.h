// What the forms of a reduction share.
#pragma once

#include <functional>

#include "passes/rewriter.h"

namespace markeb::passes {

// The operand as [outer, length, inner], of which `length` is reduced.
struct Lanes {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  bool contiguous = true;  // Otherwise a kept axis lies between reduced ones.
};
Lanes LanesOf(const Dims& from, const Dims& to);

// The operand of a reduction of trailing axes as [1,H,W,length].
ValueId AsImage(Rewriter& rewriter, const Draft& draft, int64_t length);

inline constexpr int64_t kMaxByteKeys = 128;

// The position of the first maximum in each pixel of an 8-bit image, as int8. It is the `maximum` of 16-bit keys, of
// which each pixel gets `key_count`: from its depth to kMaxByteKeys.
ValueId ArgMaxOfBytes(Rewriter& rewriter, ValueId image, int64_t key_count,
                      const std::function<ValueId(ValueId keys)>& maximum);

}  // namespace markeb::passes
