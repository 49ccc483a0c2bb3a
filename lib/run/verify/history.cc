#include "run/verify/history.h"

#include <algorithm>
#include <bit>

#include "model/layer.h"

namespace markeb::run {
namespace {

// Odd, so that a change in any one round changes the sum.
uint32_t WeightOfRound(int64_t round) {
  uint64_t bits = static_cast<uint64_t>(round) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
  return static_cast<uint32_t>(bits >> 32) | 1;
}

// An 8-bit value is its own tag, whatever type holds it.
uint8_t TagOf(int32_t value) {
  const uint32_t rest = static_cast<uint32_t>(value) - static_cast<uint32_t>(static_cast<int8_t>(value));
  return static_cast<uint8_t>(static_cast<uint32_t>(value) + (rest * 0x9E3779B1 >> 24));
}

template <typename Visit>
void WithSignedType(int element_bytes, Visit visit) {
  if (element_bytes == 1) return visit(int8_t{});
  if (element_bytes == 2) return visit(int16_t{});
  return visit(int32_t{});
}

}  // namespace

template <typename Value>
void Histories::Add(int64_t first, int64_t count, Value value) {
  const bool begins = first == 0 || begun_ == 0;
  const int64_t number = (begins ? begun_++ : begun_ - 1) % model::kMostTurns;
  if (number == std::ssize(turns_)) turns_.push_back({std::ssize(histories_)});
  const int64_t rounds = turns_[number].rounds += begins;
  first += turns_[number].start;
  // Only the last turn can grow.
  if (number + 1 < std::ssize(turns_)) count = std::min(count, turns_[number + 1].start - first);
  if (count <= 0) return;
  if (std::ssize(histories_) < first + count) histories_.resize(first + count);
  History* history = histories_.data() + first;
  for (int64_t i = 0; rounds == 1 && i < count; ++i) history[i] = TagOf(value(i));
  const uint32_t weight = WeightOfRound(rounds) << 9;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t distance = static_cast<uint32_t>(value(i)) - static_cast<uint32_t>(static_cast<int8_t>(history[i]));
    // The sum has 23 bits, so a wide value's top bits are folded in.
    history[i] += (distance + static_cast<uint32_t>(static_cast<int32_t>(distance) / (1 << 23))) * weight;
    history[i] |= TagOf(value(i)) == static_cast<uint8_t>(history[i]) ? 0 : kHasVaried;
  }
}

void Histories::Add(int64_t first, std::span<const int64_t> values, int element_bytes) {
  WithSignedType(element_bytes, [&]<typename T>(T) {
    Add(first, std::ssize(values), [&](int64_t i) -> int32_t { return static_cast<T>(values[i]); });
  });
}

void Histories::Add(ByteSpan data, int element_bytes) {
  WithSignedType(element_bytes, [&]<typename T>(T) {
    if (sizeof(T) == static_cast<size_t>(element_bytes))
      return Add(0, std::ssize(data) / element_bytes,
                 [&](int64_t i) -> int32_t { return Load<T>(&data[i * sizeof(T)]); });
    Add(0, std::ssize(data) / element_bytes, [&](int64_t i) -> int32_t { return Load<T>(&data[i * element_bytes]); });
  });
}

int64_t Histories::Growth(int64_t elements) const {
  const int64_t number = begun_ % model::kMostTurns;
  if (number + 1 < std::ssize(turns_)) return 0;
  return number == std::ssize(turns_) ? elements
                                      : std::max<int64_t>(0, turns_.back().start + elements - std::ssize(histories_));
}

int64_t Histories::VariedChannels(int64_t depth) const {
  std::vector<uint8_t> has_varied(depth);
  for (int64_t pixel = 0; pixel + depth <= std::ssize(histories_); pixel += depth) {
    for (int64_t c = 0; c < depth; ++c) has_varied[c] |= HasVaried(histories_[pixel + c]);
  }
  return std::count(has_varied.begin(), has_varied.end(), 1);
}

HistoryCounts::HistoryCounts(size_t most_distinct)
    : entries_(std::bit_ceil(most_distinct + most_distinct / 2 + 2)), shift_(64 - std::countr_zero(entries_.size())) {}

}  // namespace markeb::run
