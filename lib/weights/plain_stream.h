// A weight stream with one whole byte for each weight, so that the NPU can write one while it runs:
//
//   | header, which holds the first weight: 0 | CodeOf(each further weight) | end |
//
// A slice's header has 36 bits. So the first weight gets a slice to itself, and the second slice starts on a byte.
#pragma once

#include "support/bytes.h"
#include "target/npu.h"
#include "weights/bitstream.h"

namespace markeb::weights {

inline constexpr int kMaxPlainWeight = 127;
inline constexpr int64_t kMaxPlainCount = kMaxSliceIndices + 1;
// A U55 or U65 reads 8-bit input depth first in blocks of this many channels, and those in groups.
inline constexpr int64_t kPlainInputBlock = 32;
inline constexpr int64_t kPlainGroup = 8;

// `count` is a multiple of 16, and the whole stream 16 bytes longer.
Bytes PlainHeader(int64_t count);
Bytes PlainEnd();

}  // namespace markeb::weights
