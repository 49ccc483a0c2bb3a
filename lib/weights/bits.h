// Bit fields, least significant bit first.
#pragma once

#include <array>

#include "support/bytes.h"

namespace markeb::weights {

constexpr uint64_t LowBits(int count) { return (uint64_t{1} << count) - 1; }

// The ones in a field of up to 12 bits. std::popcount is a library call on a baseline x86-64.
inline int CountOnes(uint64_t field) {
  static constexpr std::array<uint8_t, 64> kOnes = [] {
    std::array<uint8_t, 64> ones{};
    for (unsigned i = 0; i < ones.size(); ++i) ones[i] = static_cast<uint8_t>(std::popcount(i));
    return ones;
  }();
  return kOnes[field & 63] + kOnes[field >> 6];
}

// Writes into memory that the caller has sized, with kSlackBytes to spare.
class BitWriter {
 public:
  static constexpr size_t kSlackBytes = 16;

  explicit BitWriter(uint8_t* destination) : next_(destination) {}

  // Up to 56 bits may be gathered between flushes.
  void Gather(uint64_t value, int count) {
    pending_ |= value << pending_bits_;
    pending_bits_ += count;
  }

  void Flush() {
    Store(next_, pending_);
    next_ += pending_bits_ >> 3;
    pending_ >>= pending_bits_ & ~7;
    pending_bits_ &= 7;
  }

  void Put(uint64_t value, int count) {
    Gather(value, count);
    Flush();
  }

  // At least 56 zero bits follow what has been written.
  void Finish() {
    Flush();
    Flush();
  }

  int64_t BitsFrom(const uint8_t* start) const { return int64_t{next_ - start} * 8 + pending_bits_; }

 private:
  uint8_t* next_;
  uint64_t pending_ = 0;
  int pending_bits_ = 0;
};

// Reads zeros beyond the end, so a caller need only ask Overran() now and then.
class BitReader {
 public:
  explicit BitReader(ByteSpan bytes) : bytes_(bytes) {}

  // Up to 56 bits.
  uint64_t Get(int count) {
    const uint64_t byte = position_ >> 3;
    uint64_t window = 0;
    if (byte + sizeof window <= bytes_.size()) {
      window = Load<uint64_t>(bytes_.data() + byte);
    } else if (byte < bytes_.size()) {
      std::memcpy(&window, bytes_.data() + byte, static_cast<size_t>(bytes_.size() - byte));
    }
    window >>= position_ & 7;
    position_ += count;
    return window & LowBits(count);
  }

  int GetInt(int count) { return static_cast<int>(Get(count)); }
  void SkipToByte() { position_ = (position_ + 7) & ~uint64_t{7}; }
  bool AtEnd() const { return position_ >= uint64_t{bytes_.size()} * 8; }
  bool Overran() const { return position_ > uint64_t{bytes_.size()} * 8; }

 private:
  ByteSpan bytes_;
  uint64_t position_ = 0;
};

}  // namespace markeb::weights
