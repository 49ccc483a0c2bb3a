// The ten bytes of bias, multiplier and shift that each output channel has.
#pragma once

#include "support/math.h"
#include "weights/decoder.h"

namespace markeb::weights {

inline constexpr int64_t kRecordBytes = target::kScaleRecordBytes;

// The signed bias comes first, then the multiplier, then one byte with a 6-bit shift. The rest is zero.
struct RecordLayout {
  int bias_bytes;
  int multiplier_bytes;
  int multiplier_bits;
};

constexpr RecordLayout RecordLayoutOf(const target::Npu& npu, bool wide_accumulator) {
  const target::ScaleRecordBits& bits = wide_accumulator ? npu.has.wide_record : npu.has.narrow_record;
  return {
      .bias_bytes = bits.bias / 8, .multiplier_bytes = (bits.multiplier + 7) / 8, .multiplier_bits = bits.multiplier};
}

// The size of one core's records. A U85 gets whole microblocks of them, as from Arm's compiler.
constexpr int64_t RecordStreamBytes(const target::Npu& npu, int64_t channels, const Traversal& traversal) {
  if (npu.isa == target::Isa::kU85) {
    channels = RoundUp(channels, traversal.micro_block_depth > 16 ? traversal.micro_block_depth : 16);
  }
  return RoundUp(channels * kRecordBytes, target::kAlignment);
}

inline void StoreRecord(const RecordLayout& layout, const ScaleRecord& record, uint8_t* to) {
  std::memcpy(to, &record.bias, layout.bias_bytes);
  std::memcpy(to + layout.bias_bytes, &record.scale.multiplier, layout.multiplier_bytes);
  to[layout.bias_bytes + layout.multiplier_bytes] = static_cast<uint8_t>(record.scale.shift);
}

inline ScaleRecord LoadRecord(const RecordLayout& layout, const uint8_t* from) {
  const int unused_bias_bits = 64 - 8 * layout.bias_bytes;
  const uint64_t multiplier = Load<uint32_t>(from + layout.bias_bytes);
  return {.bias = static_cast<int64_t>(Load<uint64_t>(from) << unused_bias_bits) >> unused_bias_bits,
          .scale = {.multiplier = static_cast<uint32_t>(multiplier & ((uint64_t{1} << layout.multiplier_bits) - 1)),
                    .shift = from[layout.bias_bytes + layout.multiplier_bytes] & 63}};
}

}  // namespace markeb::weights
