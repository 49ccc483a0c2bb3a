#include "lowering/stream/tables.h"

#include <algorithm>
#include <cmath>

#include "lowering/command_writer.h"

namespace markeb::lowering {
namespace {

constexpr int kByteEntries = 256;
constexpr int kIntervals = 512;

using target::IsCurve;
using target::IsInterpolated;
using target::kTableSlotBytes;

// TFLite's sigmoid(i / 24) in units of 2^-16. Its table rounds some entries up.
int32_t SigmoidEntry(int i) {
  constexpr int kRoundedUp[] = {4,  8,  12, 14, 15, 16, 17, 19, 20,  21,  22,  25,  27,  28, 29,
                                30, 31, 33, 34, 35, 37, 39, 40, 41,  43,  44,  45,  46,  49, 50,
                                54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255};
  const bool rounded_up = std::binary_search(std::begin(kRoundedUp), std::end(kRoundedUp), i);
  return static_cast<int32_t>(std::lround(65536 / (1 + std::exp(-i / 24.0)))) + rounded_up;
}

// The U85 interpolates both curves in the sigmoid, centred on zero.
std::vector<int32_t> CurveSamples() {
  std::vector<int32_t> samples(kIntervals + 1);
  for (int i = 0; i <= kIntervals / 2; ++i) {
    const int32_t value = SigmoidEntry(std::min(i, 255)) - 32768;
    samples[kIntervals / 2 + i] = value;
    samples[kIntervals / 2 - i] = -value;
  }
  return samples;
}

Bytes BasesAndSlopes(const std::vector<int32_t>& samples) {
  Bytes image(4 * kIntervals);
  for (int i = 0; i < kIntervals; ++i) {
    Store(&image[4 * i], static_cast<int16_t>(samples[i]));
    Store(&image[4 * i + 2], static_cast<int16_t>(samples[i + 1] - samples[i]));
  }
  return image;
}

// The clamp is folded into the entries, so the hardware's limits can span the index.
Bytes ByteIndexedImage(const OutputStage& stage) {
  const int64_t lowest = stage.lookup == Lookup::kUint8 ? 0 : -128;
  const DataType entry = stage.lookup == Lookup::kInt8ToInt32 ? DataType::kInt32 : DataType::kInt8;
  Bytes image(kByteEntries * SizeOf(entry));
  for (int64_t i = 0; i < kByteEntries; ++i) {
    const int64_t index = std::min(std::max(i + lowest, stage.min), stage.max);
    const int64_t position = std::clamp(index, lowest, lowest + kByteEntries - 1) - lowest;
    StoreElement(entry, &image[i * SizeOf(entry)], stage.table[position]);
  }
  return image;
}

bool HasAllEntries(const OutputStage& stage) {
  if (stage.lookup == Lookup::kNone || IsCurve(stage.lookup)) return true;
  return stage.table.size() == (IsInterpolated(stage.lookup) ? kIntervals + 1 : kByteEntries);
}

}  // namespace

Status CheckTable(const OutputStage& stage) {
  if (!HasAllEntries(stage)) return Internal("a table has %d entries", stage.table.size());
  if (!IsInterpolated(stage.lookup)) return OkStatus();
  for (int i = 0; i < kIntervals; ++i) {
    const int64_t slope = int64_t{stage.table[i + 1]} - stage.table[i];
    if (slope < MinOf(DataType::kInt16) || slope > MaxOf(DataType::kInt16)) {
      return Unsupported("the table steps by %d after entry %d; a step must fit 16 bits", slope, i);
    }
  }
  return OkStatus();
}

Bytes TableImage(const target::Npu& npu, const OutputStage& stage) {
  if (target::TableBytes(npu, stage.lookup) == 0 || !HasAllEntries(stage)) return {};
  if (IsInterpolated(stage.lookup)) return BasesAndSlopes(stage.table);
  if (!IsCurve(stage.lookup)) return ByteIndexedImage(stage);
  // One image serves both curves. It lets the sigmoid reach 0, where the clamp holds it at 1.
  return BasesAndSlopes(CurveSamples());
}

std::optional<TableMemory::Place> TableMemory::Find(const Span& table, int64_t pinned_since) const {
  const auto same = [&](const Slot& slot) {
    return slot.table.region == table.region && slot.table.offset == table.offset &&
           slot.table.size_bytes == table.size_bytes;
  };
  const auto older = [](const Slot& a, const Slot& b) { return a.last_use < b.last_use; };
  std::optional<Place> best;
  int64_t best_use = pinned_since;
  for (int64_t offset = 0; offset < target::kTableMemoryBytes; offset += table.size_bytes) {
    const auto first = slots_.begin() + offset / kTableSlotBytes;
    const auto last = first + table.size_bytes / kTableSlotBytes;
    if (std::all_of(first, last, same)) return Place{offset, false};
    const int64_t use = std::max_element(first, last, older)->last_use;
    if (use < best_use) {
      best = Place{offset, true};
      best_use = use;
    }
  }
  return best;
}

void TableMemory::Use(const Span& table, int64_t offset, int64_t time) {
  std::fill_n(slots_.begin() + offset / kTableSlotBytes, table.size_bytes / kTableSlotBytes, Slot{table, time});
}

}  // namespace markeb::lowering
