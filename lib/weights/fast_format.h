// The format of the U85's fast weight decoder: a header, then values of 2, 4 or 8 bits.
#pragma once

#include "weights/bitstream.h"

namespace markeb::weights {

// The width of each value, or 0 if the format cannot hold them. Sparse weights never use a table.
int FastValueBits(int distinct_values, int min, int max, bool sparse);
int64_t FastStreamBytes(int64_t count, int value_bits);

// FastValueBits must not be 0 for these values.
void AppendFastStream(Sequence values, bool sparse, Bytes& out);
StatusOr<std::vector<int16_t>> ReadFastStream(ByteSpan stream, int64_t count, bool sparse);

}  // namespace markeb::weights
