#include "weights/fast_format.h"

#include <algorithm>

#include "support/math.h"
#include "weights/bits.h"

namespace markeb::weights {
namespace {

constexpr int64_t kFastHeaderBytes = 32;
constexpr uint8_t kRawFlag = 1;
constexpr uint8_t kTwoBitFlag = 2;
constexpr size_t kAdjustByte = 13;  // A raw value is its weight plus this signed byte.
constexpr size_t kTableByte = 14;
constexpr int kTableEntries = 16;
constexpr int kTableEntryBits = 9;

}  // namespace

int FastValueBits(int distinct_values, int min, int max, bool sparse) {
  if (!sparse && distinct_values <= 4) return 2;
  if (!sparse && distinct_values <= kTableEntries) return 4;
  return max - min <= 255 ? 8 : 0;
}

int64_t FastStreamBytes(int64_t count, int value_bits) {
  return kFastHeaderBytes + RoundUp(CeilDiv(count * value_bits, 8), 32);
}

void AppendFastStream(Sequence values, bool sparse, Bytes& out) {
  std::array<bool, kCodeCount> used{};
  for (const int16_t value : values) used[value + kMaxWeight] = true;
  std::vector<int> distinct;
  for (int value = -kMaxWeight; value <= kMaxWeight; ++value) {
    if (used[value + kMaxWeight]) distinct.push_back(value);
  }
  if (distinct.empty()) distinct.push_back(0);
  const int bits = FastValueBits(static_cast<int>(distinct.size()), distinct.front(), distinct.back(), sparse);

  const size_t start = out.size();
  const auto size = static_cast<size_t>(FastStreamBytes(static_cast<int64_t>(values.size()), bits));
  out.resize(start + size + BitWriter::kSlackBytes);
  uint8_t* header = out.data() + start;
  std::array<uint8_t, kCodeCount> stored{};
  if (bits == 8) {
    const int adjust = std::min(std::max(0, -128 - distinct.front()), 127 - distinct.back());
    header[0] = kRawFlag;
    header[kAdjustByte] = static_cast<uint8_t>(adjust);
    for (const int value : distinct) stored[value + kMaxWeight] = static_cast<uint8_t>(value + adjust);
  } else if (bits != 0) {
    header[0] = bits == 2 ? kTwoBitFlag : 0;
    BitWriter table(header + kTableByte);
    for (size_t i = 0; i < distinct.size(); ++i) {
      table.Put(CodeOf(distinct[i]), kTableEntryBits);
      stored[distinct[i] + kMaxWeight] = static_cast<uint8_t>(i);
    }
  }
  BitWriter data(header + kFastHeaderBytes);
  for (const int16_t value : values) data.Put(stored[value + kMaxWeight], bits);
  out.resize(start + size);
}

StatusOr<std::vector<int16_t>> ReadFastStream(ByteSpan stream, int64_t count, bool sparse) {
  if (stream.size() < kFastHeaderBytes) return InvalidModel("a fast weight stream is shorter than its header");
  const bool raw = (stream[0] & kRawFlag) != 0;
  if (sparse && !raw) return InvalidModel("a fast weight stream of sparse weights uses a table");
  const int table_bits = (stream[0] & kTwoBitFlag) != 0 ? 2 : 4;
  const int bits = raw ? 8 : table_bits;
  if (FastStreamBytes(count, bits) != static_cast<int64_t>(stream.size())) {
    return InvalidModel("a fast weight stream has %d bytes; %d values of %d bits take %d", stream.size(), count, bits,
                        FastStreamBytes(count, bits));
  }

  std::array<int16_t, 256> weights{};
  BitReader table(stream.subspan(kTableByte));
  for (int i = 0; i < 1 << bits; ++i) {
    weights[i] = raw ? static_cast<int16_t>(static_cast<int8_t>(i) - static_cast<int8_t>(stream[kAdjustByte]))
                     : WeightOf(table.GetInt(kTableEntryBits));
  }
  std::vector<int16_t> values(static_cast<size_t>(count));
  BitReader data(stream.subspan(kFastHeaderBytes));
  for (int16_t& value : values) value = weights[data.GetInt(bits)];
  return values;
}

}  // namespace markeb::weights
