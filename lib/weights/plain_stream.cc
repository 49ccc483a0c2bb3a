#include "weights/plain_stream.h"

#include "weights/bits.h"

namespace markeb::weights {
namespace {

constexpr int64_t kHeaderBytes = 10;
constexpr int kCodeBits = 8;

void PutSliceHeader(int64_t count, BitWriter& writer) {
  writer.Put(kNoRuns, 3);
  writer.Put(count - 1, 15);
  writer.Put(kFixedWidth, 3);
  writer.Put(0, 1);   // Not truncated.
  writer.Put(1, 1);   // A mapping follows,
  writer.Put(0, 10);  // with no direct offset and no palette.
  writer.Put(kCodeBits - 2, 3);
}

}  // namespace

Bytes PlainHeader(int64_t count) {
  Bytes bytes(kHeaderBytes + BitWriter::kSlackBytes);
  BitWriter writer(bytes.data());
  PutSliceHeader(1, writer);
  writer.Put(CodeOf(0), kCodeBits);
  PutSliceHeader(count - 1, writer);
  bytes.resize(kHeaderBytes);
  return bytes;
}

Bytes PlainEnd() { return Bytes(target::kAlignment + 1 - kHeaderBytes, 0xFF); }

}  // namespace markeb::weights
