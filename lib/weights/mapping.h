// Choosing, from a histogram, how values become indices.
#pragma once

#include "weights/bitstream.h"

namespace markeb::weights {

// Something for each value from -255 to 255.
template <typename T>
struct ByValue {
  std::array<T, kCodeCount> entries;

  T& operator[](int value) { return entries[value + kMaxWeight]; }
  const T& operator[](int value) const { return entries[value + kMaxWeight]; }
};

struct Histogram {
  std::array<int64_t, kCodeCount> counts{};  // By code.
  std::vector<uint16_t> used;                // The codes that occur, ascending.
  int64_t total = 0;

  static Histogram Of(Sequence values);
  // What is left for the indices once zeros go into runs.
  Histogram WithoutZeros() const;
};

struct CostedMapping {
  Mapping mapping;
  int64_t bits = 0;  // Of the mapping and all the indices, with the one coding that suits them best.
};

// No palette. It can express every value of the histogram with the largest Rice parameter.
CostedMapping DirectMapping(const Histogram& histogram);
// The cheapest of several palettes.
CostedMapping PaletteMapping(const Histogram& histogram);

// The index of each value of the histogram. Those of 512 and above cannot be written.
ByValue<uint16_t> IndicesOf(const Mapping& mapping, const Histogram& histogram);
// The number of indices that `coding` can write.
int IndexLimit(const Mapping& mapping, const Coding& coding);

}  // namespace markeb::weights
