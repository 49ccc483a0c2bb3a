// The strided shortcuts against counting every byte.
#include "sim/footprint.h"

#include <algorithm>
#include <random>

#include "catch.h"
#include "sim/byte_set.h"

namespace markeb::sim {
namespace {

struct Sample {
  Lattice lattice;
  std::vector<int64_t> bytes;  // Sorted, with repeats.
};

Sample RandomLattice(std::mt19937& random, int64_t around) {
  const auto pick = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  const int64_t start = around + pick(0, 60);
  const int64_t run = pick(1, 12);
  const Repeat a = {pick(1, 9), pick(0, 2) == 0 ? 16 : pick(-20, 20)};
  const Repeat b = {pick(1, 4), pick(0, 2) == 0 ? a.count * a.stride : pick(-100, 100)};
  Sample sample = {Lattice::Of(1, start, run, a, b)};
  for (int64_t i = 0; i < a.count * b.count * run; ++i) {
    sample.bytes.push_back(start + i % run + i / run % a.count * a.stride + i / run / a.count * b.stride);
  }
  std::sort(sample.bytes.begin(), sample.bytes.end());
  return sample;
}

TEST_CASE("lattices meet exactly where their bytes do") {
  std::mt19937 random(1);
  StepBudget budget(1 << 30);
  int meetings = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Sample a = RandomLattice(random, 0);
    const Sample b = RandomLattice(random, 0);
    const bool meet = std::any_of(a.bytes.begin(), a.bytes.end(), [&](int64_t byte) {
      return std::binary_search(b.bytes.begin(), b.bytes.end(), byte);
    });
    meetings += meet ? 1 : 0;
    REQUIRE(Meet({a.lattice}, {b.lattice}, budget) == meet);
    REQUIRE(OverlapsItself({a.lattice}, budget) ==
            (std::adjacent_find(a.bytes.begin(), a.bytes.end()) != a.bytes.end()));
    REQUIRE(a.lattice.extent() == Range{a.bytes.front(), a.bytes.back() + 1});
  }
  CHECK((meetings > 1000 && meetings < 3500));
}

TEST_CASE("a byte set holds what was assigned, across its pages") {
  constexpr int64_t kSize = 100'000;
  std::mt19937 random(2);
  ByteSet set(kSize);
  std::vector<bool> expected(kSize);
  for (int trial = 0; trial < 3000; ++trial) {
    const bool member = random() % 2 == 0;
    if (trial % 100 == 0) {
      set.Assign(Range{trial % 200, kSize}, member);
      std::fill(expected.begin() + trial % 200, expected.end(), member);
    }
    const Sample asked = RandomLattice(random, 32'740);
    const std::optional<int64_t> found = set.Find(asked.lattice, member);
    REQUIRE(found.has_value() == std::any_of(asked.bytes.begin(), asked.bytes.end(),
                                             [&](int64_t byte) { return expected[byte] == member; }));
    REQUIRE((!found || expected[*found] == member));
    const Sample assigned = RandomLattice(random, 32'740);
    set.Assign(assigned.lattice, member);
    for (int64_t byte : assigned.bytes) expected[byte] = member;
  }
}

}  // namespace
}  // namespace markeb::sim
