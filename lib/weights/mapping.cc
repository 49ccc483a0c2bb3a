#include "weights/mapping.h"

#include <algorithm>
#include <limits>

namespace markeb::weights {
namespace {

int EntryBits(int largest) { return std::max(2, static_cast<int>(std::bit_width(static_cast<unsigned>(largest)))); }

// Prices a mapping in time that does not depend on the number of distinct values.
class MappingPricer {
 public:
  explicit MappingPricer(const Histogram& histogram)
      : histogram_(histogram), largest_(histogram.used.empty() ? 0 : histogram.used.back()) {
    at_least_[largest_ + 1] = 0;
    for (int code = largest_; code >= 0; --code) at_least_[code] = at_least_[code + 1] + histogram.counts[code];
  }

  CostedMapping Price(const Mapping& mapping) const {
    int64_t best = std::numeric_limits<int64_t>::max();
    // The cost is convex in the Rice parameter.
    for (int bits = kMaxRiceBits; bits >= 0; --bits) {
      const int64_t cost = RiceBits(mapping, bits);
      if (cost > best) break;
      best = cost;
    }
    if (mapping.palette_size == 0 || static_cast<size_t>(mapping.palette_size) >= histogram_.used.size()) {
      best = std::min(best, histogram_.total * mapping.FixedWidth());
    }
    return {mapping, best + mapping.HeaderBits()};
  }

 private:
  int64_t RiceBits(const Mapping& mapping, int bits) const {
    const int offset = mapping.direct_offset;
    const int code_less_index = offset - mapping.palette_size;
    int64_t cost = histogram_.total * (bits + 1);
    // A quotient is the number of multiples of 2^bits that its index reaches. First as if every code were direct.
    for (int code = (1 << bits) + code_less_index; std::max(code, offset) <= largest_; code += 1 << bits) {
      cost += at_least_[std::max(code, offset)];
    }
    for (int index = 0; index < mapping.palette_size; ++index) {
      const int code = mapping.palette[index];
      const int direct = code >= offset ? (code - code_less_index) >> bits : 0;
      cost += histogram_.counts[code] * ((index >> bits) - direct);
    }
    return cost;
  }

  const Histogram& histogram_;
  int largest_;
  std::array<int64_t, kCodeCount + 1> at_least_;
};

// The codes with the greatest weight(code), greatest first.
template <typename Weight>
std::vector<uint16_t> BestCodes(const Histogram& histogram, Weight weight) {
  std::vector<int64_t> keys;
  keys.reserve(histogram.used.size());
  for (const int code : histogram.used) keys.push_back(code - weight(code) * kCodeCount);
  if (keys.size() > kMaxPaletteSize) {
    std::nth_element(keys.begin(), keys.begin() + kMaxPaletteSize, keys.end());
    keys.resize(kMaxPaletteSize);
  }
  std::sort(keys.begin(), keys.end());
  std::vector<uint16_t> codes;
  codes.reserve(keys.size());
  for (const int64_t key : keys) codes.push_back(static_cast<uint16_t>(key & (kCodeCount - 1)));
  return codes;
}

// A palette that grows code by code, the most frequent first.
class GrowingPalette {
 public:
  explicit GrowingPalette(const Histogram& histogram) : histogram_(histogram) {}

  int size() const { return mapping_.palette_size; }

  // Whether the code is new and had room.
  bool Add(int code) {
    if (held_[code] || size() == kMaxPaletteSize) return false;
    held_[code] = true;
    int at = mapping_.palette_size++;
    for (; at > 0 && histogram_.counts[mapping_.palette[at - 1]] < histogram_.counts[code]; --at) {
      mapping_.palette[at] = mapping_.palette[at - 1];
    }
    mapping_.palette[at] = static_cast<uint16_t>(code);
    mapping_.entry_bits = std::max(mapping_.entry_bits, EntryBits(code));
    while (lowest_lacking_ < histogram_.used.size() && held_[histogram_.used[lowest_lacking_]]) ++lowest_lacking_;
    return true;
  }

  Mapping ToMapping() const {
    Mapping mapping = mapping_;
    if (lowest_lacking_ < histogram_.used.size()) {
      mapping.direct_offset = std::min<int>(histogram_.used[lowest_lacking_], kMaxDirectOffset);
    }
    if (mapping.palette_size == 1) mapping.palette_size = 2;
    return mapping;
  }

 private:
  const Histogram& histogram_;
  Mapping mapping_;
  std::array<bool, kCodeCount> held_{};
  size_t lowest_lacking_ = 0;
};

}  // namespace

Histogram Histogram::Of(Sequence values) {
  // Equal neighbours would wait for each other on one counter.
  constexpr size_t kWays = 4;
  std::array<ByValue<uint32_t>, kWays> ways{};
  size_t i = 0;
  for (; i + kWays <= values.size(); i += kWays) {
    ++ways[0][values[i]];
    ++ways[1][values[i + 1]];
    ++ways[2][values[i + 2]];
    ++ways[3][values[i + 3]];
  }
  for (; i < values.size(); ++i) ++ways[0][values[i]];

  Histogram histogram;
  histogram.total = static_cast<int64_t>(values.size());
  histogram.used.reserve(kCodeCount);
  for (int code = 0; code < kCodeCount; code += code == 0 ? 2 : 1) {
    const int value = WeightOf(code);
    histogram.counts[code] = int64_t{ways[0][value]} + ways[1][value] + ways[2][value] + ways[3][value];
    if (histogram.counts[code] > 0) histogram.used.push_back(static_cast<uint16_t>(code));
  }
  return histogram;
}

Histogram Histogram::WithoutZeros() const {
  Histogram result = *this;
  result.total -= counts[0];
  result.counts[0] = 0;
  std::erase(result.used, 0);
  return result;
}

CostedMapping DirectMapping(const Histogram& histogram) {
  Mapping mapping;
  if (!histogram.used.empty()) {
    mapping.direct_offset = std::min<int>(histogram.used.front(), kMaxDirectOffset);
    mapping.entry_bits = EntryBits(histogram.used.back() - mapping.direct_offset);
  }
  return MappingPricer(histogram).Price(mapping);
}

CostedMapping PaletteMapping(const Histogram& histogram) {
  if (histogram.used.empty()) return DirectMapping(histogram);
  const MappingPricer pricer(histogram);
  CostedMapping best{.bits = std::numeric_limits<int64_t>::max()};
  const auto consider = [&](const GrowingPalette& palette) {
    const CostedMapping candidate = pricer.Price(palette.ToMapping());
    if (candidate.bits < best.bits) best = candidate;
  };
  // Tries the palette with 1, 2, 4... of `codes` added, and with as many as fit.
  const auto grow = [&](GrowingPalette palette, const std::vector<uint16_t>& codes) {
    unsigned added = 0;
    for (const int code : codes) {
      if (palette.Add(code) && std::has_single_bit(++added)) consider(palette);
    }
    if (!std::has_single_bit(added)) consider(palette);
  };
  grow(GrowingPalette(histogram), BestCodes(histogram, [&](int code) { return histogram.counts[code]; }));

  // An entry pushes every direct value one index out, unless it is the lowest code and the offset can step over it. So
  // the other good palettes are the lowest codes plus frequent large ones, such as the 127 of every scaled channel.
  const std::vector<uint16_t> outliers = BestCodes(histogram, [&](int code) { return histogram.counts[code] * code; });
  GrowingPalette lowest(histogram);
  size_t next = 0;
  for (const size_t size : {0, 2, 8, 16, 24}) {
    if (size >= histogram.used.size()) break;
    while (next < size) lowest.Add(histogram.used[next++]);
    if (size > 0) consider(lowest);
    grow(lowest, outliers);
  }
  return best;
}

ByValue<uint16_t> IndicesOf(const Mapping& mapping, const Histogram& histogram) {
  ByValue<uint16_t> indices{};
  for (const int code : histogram.used) {
    indices[WeightOf(code)] = static_cast<uint16_t>(code - mapping.direct_offset + mapping.palette_size);
  }
  // Backwards, so that a filler entry never hides a real one.
  for (int index = mapping.palette_size - 1; index >= 0; --index) {
    indices[WeightOf(mapping.palette[index])] = static_cast<uint16_t>(index);
  }
  return indices;
}

int IndexLimit(const Mapping& mapping, const Coding& coding) {
  if (coding.IsFixed()) return mapping.palette_size > 0 ? mapping.palette_size : 1 << mapping.entry_bits;
  return std::min(kCodeCount, (coding.truncated ? 3 : kMaxQuotient + 1) << coding.index_bits);
}

}  // namespace markeb::weights
