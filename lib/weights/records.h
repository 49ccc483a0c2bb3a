// The ten bytes of bias, multiplier and shift that each output channel has.
#pragma once

#include "support/math.h"
#include "weights/decoder.h"

namespace markeb::weights {

// The signed bias comes first, then the multiplier in whole bytes, then one byte with a 6-bit shift. The rest is zero.
using RecordLayout = target::ScaleRecordBits;

constexpr RecordLayout RecordLayoutOf(const target::Npu& npu, bool wide_accumulator) {
  return wide_accumulator ? npu.has.wide_record : npu.has.narrow_record;
}

// The size of one core's records. A U85 gets whole microblocks of them, as from Arm's compiler.
constexpr int64_t RecordStreamBytes(const target::Npu& npu, int64_t channels, const Traversal& traversal) {
  if (npu.isa == target::Isa::kU85) {
    channels = RoundUp(channels, traversal.micro_block_depth > 16 ? traversal.micro_block_depth : 16);
  }
  return RoundUp(channels * target::kScaleRecordBytes, target::kAlignment);
}

constexpr int ShiftOffset(const RecordLayout& layout) { return (layout.bias + layout.multiplier + 7) / 8; }

inline void StoreRecord(const RecordLayout& layout, const ScaleRecord& record, uint8_t* to) {
  std::memcpy(to, &record.bias, layout.bias / 8);
  std::memcpy(to + layout.bias / 8, &record.scale.multiplier, (layout.multiplier + 7) / 8);
  to[ShiftOffset(layout)] = static_cast<uint8_t>(record.scale.shift);
}

inline ScaleRecord LoadRecord(const RecordLayout& layout, const uint8_t* from) {
  const uint64_t multiplier = Load<uint32_t>(from + layout.bias / 8) & ((uint64_t{1} << layout.multiplier) - 1);
  return {.bias = static_cast<int64_t>(Load<uint64_t>(from) << (64 - layout.bias)) >> (64 - layout.bias),
          .scale = {.multiplier = static_cast<uint32_t>(multiplier), .shift = from[ShiftOffset(layout)] & 63}};
}

}  // namespace markeb::weights
