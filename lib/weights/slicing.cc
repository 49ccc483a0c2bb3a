// A shortest-path search over groups of values. A state is a mapping, an index coding and a run coding; staying in it
// costs the group's bits, and leaving it costs a slice header. The eight index codings are the lanes of one vector.
#include "weights/slicing.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "absl/base/casts.h"

namespace markeb::weights {
namespace {

using Lanes = int16_t __attribute__((vector_size(16)));
using LanePairs = int32_t __attribute__((vector_size(16)));

constexpr int kLaneCount = 8;
constexpr int kFixedLane = 6;  // Lanes 0 to 5 are the Rice parameters.
constexpr int kTruncatedLane = 7;
constexpr int kRunCodings = kMaxRunBits + 1;
constexpr size_t kGroupSize = 8;
// Dearer than any detour through a coding that can write the value, yet a group of them fits a lane.
constexpr int16_t kUnwritableBits = 2000;
// A header, and the filler that ends a slice on average.
constexpr int kSliceBits = kSliceHeaderBits + 5;
constexpr int kRunSliceBits = kSliceBits + 5;

Lanes Splat(int value) { return Lanes{} + static_cast<int16_t>(value); }
Lanes Min(Lanes a, Lanes b) { return a < b ? a : b; }

int16_t LeastLane(Lanes lanes) {
  auto pairs = absl::bit_cast<LanePairs>(lanes);
  lanes = Min(lanes, absl::bit_cast<Lanes>(LanePairs{pairs[2], pairs[3], pairs[0], pairs[1]}));
  pairs = absl::bit_cast<LanePairs>(lanes);
  lanes = Min(lanes, absl::bit_cast<Lanes>(LanePairs{pairs[1], pairs[0], pairs[3], pairs[2]}));
  return Min(lanes, absl::bit_cast<Lanes>(absl::bit_cast<LanePairs>(lanes) >> 16))[0];
}

// The smallest Rice parameter whose truncated form can write nearly every value.
int TruncatedBits(const IndexedMapping& mapping, const Histogram& histogram) {
  std::array<int64_t, 10> needing{};
  for (const int code : histogram.used) {
    needing[std::bit_width(mapping.indices[WeightOf(code)] / 3U)] += histogram.counts[code];
  }
  int bits = 0;
  for (int64_t left = histogram.total - needing[0]; bits < kMaxRiceBits && left * 100 > histogram.total;) {
    left -= needing[++bits];
  }
  return bits;
}

// The bits that a group's zeros take as runs, for each run coding in one byte of the result.
class RunCounter {
 public:
  void Add(bool zero) {
    length_ = (length_ + 1) & (0U - static_cast<unsigned>(zero));
    bits_ += kStepBits[(length_ & 7) + (zero ? 8 : 0)];
  }

  uint32_t TakeBits() { return std::exchange(bits_, 0); }

 private:
  // Any other value ends a run, which takes 1 + z bits. A zero takes one when the length reaches a multiple of 2^z.
  static constexpr uint32_t kStepBits[16] = {0x04030201, 0, 0,     0, 0,       0, 0,     0,
                                             0x01010101, 1, 0x101, 1, 0x10101, 1, 0x101, 1};
  unsigned length_ = 0;
  uint32_t bits_ = 0;
};

// Rows 0 and 1 are the mappings without runs. With kMappings = 4, the other two have a row for each run coding.
template <int kMappings>
class SliceSearch {
 public:
  SliceSearch(const Slicing& slicing, const Histogram& all, const Histogram& non_zero) {
    for (int m = 0; m < kMappings; ++m) {
      const IndexedMapping& mapping = slicing.mappings[m];
      const Histogram& histogram = m < 2 ? all : non_zero;
      keep_bits_[m] = m < 2 ? kSliceBits : kRunSliceBits;
      change_bits_[m] = keep_bits_[m] + mapping.mapping.HeaderBits();
      truncated_bits_[m] = TruncatedBits(mapping, histogram);
      PriceValues(m, mapping, histogram);
    }
  }

  std::vector<Slice> Run(Sequence values) const {
    const size_t groups = (values.size() + kGroupSize - 1) / kGroupSize;
    // Not a vector, which would first fill it with zeros.
    const std::unique_ptr<Frontier[]> history(new Frontier[groups + 1]);
    for (int row = 0; row < kRows; ++row) history[0].bits[row] = Splat(change_bits_[MappingOf(row)]);
    for (int m = 0; m < kMappings; ++m) history[0].least[m] = change_bits_[m];
    RunCounter runs;
    for (size_t g = 0; g < groups; ++g) {
      const Sequence rest = values.subspan(g * kGroupSize);
      Advance(history[g], rest.first(std::min(kGroupSize, rest.size())), runs, history[g + 1]);
    }
    return TraceBack(history.get(), groups, values.size());
  }

 private:
  static constexpr int kRows = 2 + (kMappings - 2) * kRunCodings;

  // The fewest bits that reach a group's boundary in each state, less an amount common to all.
  struct Frontier {
    Lanes bits[kRows];
    int least[kMappings];

    int Least() const { return *std::min_element(least, least + kMappings); }
  };

  struct State {
    int row;
    int lane;
  };

  struct ValueBits {
    Lanes by_mapping[kMappings];
  };

  static constexpr int MappingOf(int row) { return row < 2 ? row : 2 + (row - 2) / kRunCodings; }
  static constexpr int FirstRow(int m) { return m < 2 ? m : 2 + (m - 2) * kRunCodings; }

  Coding CodingOf(State state) const {
    Coding coding{.index_bits = state.lane, .run_bits = state.row < 2 ? kNoRuns : (state.row - 2) % kRunCodings};
    if (state.lane == kFixedLane) coding.index_bits = kFixedWidth;
    if (state.lane == kTruncatedLane) coding.index_bits = truncated_bits_[MappingOf(state.row)];
    coding.truncated = state.lane == kTruncatedLane;
    return coding;
  }

  void PriceValues(int m, const IndexedMapping& mapping, const Histogram& histogram) {
    Lanes limits{};
    for (int lane = 0; lane < kLaneCount; ++lane) {
      limits[lane] = static_cast<int16_t>(IndexLimit(mapping.mapping, CodingOf({FirstRow(m), lane})));
    }
    // Multiplying and then shifting all lanes alike shifts each by its own amount. The products fit: 543 * 32.
    const int truncated = truncated_bits_[m];
    const Lanes factors{32, 16, 8, 4, 2, 1, 0, static_cast<int16_t>(32 >> truncated)};
    const Lanes base{
        1, 2, 3, 4, 5, 6, static_cast<int16_t>(mapping.mapping.FixedWidth()), static_cast<int16_t>(truncated + 1)};
    const Lanes most{99, 99, 99, 99, 99, 99, 0, 1};
    value_bits_[0].by_mapping[m] = Lanes{};
    for (const int code : histogram.used) {
      const Lanes index = Splat(mapping.indices[WeightOf(code)]);
      value_bits_[WeightOf(code)].by_mapping[m] =
          index < limits ? base + Min((index * factors) >> 5, most) : Splat(kUnwritableBits);
    }
  }

  void Advance(const Frontier& from, Sequence group, RunCounter& runs, Frontier& to) const {
    Lanes sums[kMappings] = {};
    for (const int value : group) {
      const ValueBits& bits = value_bits_[value];
#pragma GCC unroll 4
      for (int m = 0; m < kMappings; ++m) sums[m] += bits.by_mapping[m];
      if constexpr (kMappings > 2) runs.Add(value == 0);
    }
    const uint32_t run_bits = runs.TakeBits();
    const int least = from.Least();
#pragma GCC unroll 4
    for (int m = 0; m < kMappings; ++m) {
      const Lanes entry = Splat(std::min(from.least[m] + keep_bits_[m], least + change_bits_[m]));
      const Lanes added = sums[m] - Splat(least);
      Lanes best = Splat(std::numeric_limits<int16_t>::max());
#pragma GCC unroll 4
      for (int z = 0; z < kRunCodings; ++z) {
        if (m < 2 && z > 0) break;
        const int row = FirstRow(m) + z;
        to.bits[row] = Min(from.bits[row], entry) + added + Splat(m < 2 ? 0 : (run_bits >> (8 * z)) & 255);
        best = Min(best, to.bits[row]);
      }
      to.least[m] = LeastLane(best);
    }
  }

  // The best state with mapping `m`, or with any if `m` is negative.
  static State BestState(const Frontier& frontier, int m) {
    if (m < 0) m = static_cast<int>(std::min_element(frontier.least, frontier.least + kMappings) - frontier.least);
    for (int row = FirstRow(m);; ++row) {
      for (int lane = 0; lane < kLaneCount; ++lane) {
        if (frontier.bits[row][lane] == frontier.least[m]) return {row, lane};
      }
    }
  }

  std::vector<Slice> TraceBack(const Frontier* history, size_t groups, size_t end) const {
    std::vector<Slice> slices;
    State state = BestState(history[groups], -1);
    for (size_t g = groups; g-- > 0;) {
      const Frontier& before = history[g];
      const int m = MappingOf(state.row);
      const int keeping = before.least[m] + keep_bits_[m];
      const int changing = before.Least() + change_bits_[m];
      if (g > 0 && before.bits[state.row][state.lane] <= std::min(keeping, changing)) continue;
      slices.push_back({g * kGroupSize, end, m, CodingOf(state)});
      end = g * kGroupSize;
      state = BestState(before, keeping <= changing ? m : -1);
    }
    std::reverse(slices.begin(), slices.end());
    return slices;
  }

  ByValue<ValueBits> value_bits_;  // Set only for the values that occur.
  int keep_bits_[kMappings];       // Of a new slice with the same mapping.
  int change_bits_[kMappings];
  int truncated_bits_[kMappings];
};

// Whether there are enough zeros, or long enough runs of them, to make the larger search worth its time.
bool RunsMayPay(Sequence values, const Histogram& histogram) {
  if (histogram.counts[0] * 8 > histogram.total) return true;
  size_t zero_fours = 0;
  for (size_t i = 0; i + 4 <= values.size(); i += 4) {
    zero_fours += Load<uint64_t>(reinterpret_cast<const uint8_t*>(&values[i])) == 0 ? 1 : 0;
  }
  return zero_fours * 4 * 100 > values.size();
}

// A slice that keeps its mapping starts with a weight, not a run. So a run that crosses such a boundary goes wholly to
// one side: with the weight before it, to the later slice if that codes long runs better.
void AlignWithRuns(Sequence values, Slicing& slicing) {
  std::vector<Slice> aligned;
  for (Slice slice : slicing.slices) {
    if (!aligned.empty() && aligned.back().mapping == slice.mapping && slice.coding.HasRuns()) {
      Slice& previous = aligned.back();
      const IndexedMapping& mapping = slicing.mappings[slice.mapping];
      size_t weight = slice.begin;
      while (weight > previous.begin && values[weight] == 0) --weight;
      if (slice.coding.run_bits > previous.coding.run_bits &&
          (values[weight] == 0 || mapping.indices[values[weight]] < IndexLimit(mapping.mapping, slice.coding))) {
        slice.begin = weight;
      } else {
        while (slice.begin < slice.end && values[slice.begin] == 0) ++slice.begin;
      }
      previous.end = slice.begin;
      if (previous.begin == previous.end) aligned.pop_back();
    }
    if (slice.begin < slice.end) aligned.push_back(slice);
  }
  slicing.slices = std::move(aligned);
}

void FitMappings(const Histogram& histogram, IndexedMapping* pair) {
  pair[0].mapping = DirectMapping(histogram).mapping;
  pair[1].mapping = PaletteMapping(histogram).mapping;
  for (int i = 0; i < 2; ++i) pair[i].indices = IndicesOf(pair[i].mapping, histogram);
}

template <int kMappings>
std::vector<Slice> Search(Sequence values, const Slicing& slicing, const Histogram& all, const Histogram& non_zero) {
  return std::make_unique<SliceSearch<kMappings>>(slicing, all, non_zero)->Run(values);
}

}  // namespace

Slicing ChooseSlices(Sequence values) {
  Slicing slicing;
  const Histogram all = Histogram::Of(values);
  FitMappings(all, &slicing.mappings[0]);
  if (!RunsMayPay(values, all)) {
    slicing.slices = Search<2>(values, slicing, all, all);
    return slicing;
  }
  const Histogram non_zero = all.WithoutZeros();
  FitMappings(non_zero, &slicing.mappings[2]);
  slicing.slices = Search<4>(values, slicing, all, non_zero);
  AlignWithRuns(values, slicing);
  return slicing;
}

}  // namespace markeb::weights
