// The candidates, the estimate and the route, each by itself.
#include <algorithm>

#include "catch.h"
#include "schedule/searched.h"

namespace markeb::schedule {
namespace {

// The example of place/working_set.h.
constexpr const char* kBulge = R"(
  %x = input : i8[1,32,16,16]
  %a = conv2d %x weights=random(1) : i8[1,32,16,64]
  %y = conv2d %a weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,32,16,16]
  output %y)";

constexpr const char* kHeavyFilter = R"(
  %x = input : i8[1,16,16,64]
  %y = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,16,16,128]
  output %y)";

TEST_CASE("the landmarks are the needs of the leanest and the plainest routes") {
  const Searched searched(kBulge);
  CHECK(searched.marks().smallest_bytes == 8192 + 3072);
  CHECK(searched.marks().unstriped_bytes == 8192 + 32768);
  CHECK(searched.marks().plain_bytes > searched.marks().unstriped_bytes);
  CHECK(Searched(kBulge, {.cascade = false}).marks().smallest_bytes == 8192 + 32768);
}

TEST_CASE("no candidate spans a CPU operator") {
  const Searched searched(R"(
    %x = input : i8[1,32,16,16]
    %a = conv2d %x weights=random(1) : i8[1,32,16,64]
    %b = opaque %a : i8[1,32,16,64]
    %y = conv2d %b weights=random(2) : i8[1,32,16,16]
    output %y)");
  REQUIRE(searched.estimator.candidates.all.size() >= 3);
  for (const Candidate& candidate : searched.estimator.candidates.all) CHECK(candidate.kernels.size() == 1);
}

TEST_CASE("a route covers every kernel once within its limit, and slides only where it must") {
  Searched searched(kBulge);
  for (int64_t limit = searched.marks().smallest_bytes; limit < 2 * searched.marks().roomy_bytes; limit += 3000) {
    CAPTURE(limit);
    Time next = 0;
    for (const Group& group : searched.RouteWithin(limit).groups) {
      CHECK(std::exchange(next, group.nest.kernels.end) == group.nest.kernels.begin);
      CHECK(group.sram_bytes + group.cost.buffers.bytes() <= limit);
      if (limit >= searched.marks().plain_bytes) CHECK_FALSE(group.nest.slide);
    }
    CHECK(next == 2);
  }
  const Route leanest = searched.RouteWithin(0);
  REQUIRE(leanest.groups.size() == 1);
  CHECK(leanest.groups[0].sram_bytes == searched.marks().smallest_bytes);
  CHECK(leanest.cycles > searched.RouteWithin(searched.marks().roomy_bytes).cycles);
}

TEST_CASE("a map that is spilled leaves the SRAM, and a slide that keeps it in a ring is worth trying in any SRAM") {
  Searched searched(kBulge, {}, {"ethos-u65-256", "Dedicated_Sram"}, 20000);
  CHECK(searched.residence.IsSpilled(searched.Storage("a")));
  CHECK(searched.marks().unstriped_bytes == 0);
  const auto keeps_it_inside = [](const Candidate& candidate) {
    return candidate.kernels == Range{0, 2} && candidate.sram_bytes == 3072 &&
           candidate.pointless_from_bytes == kUnlimitedBytes;
  };
  CHECK(std::ranges::any_of(searched.estimator.candidates.all, keeps_it_inside));
}

TEST_CASE("a group takes as long as its kernels or the flash, less what was loaded early") {
  const GroupCost cost{.busy_cycles = 9000, .flash_cycles = 8000, .loadable_cycles = 8000, .exposed_cycles = 2000};
  CHECK(cost.Cycles(0) == 11000);
  CHECK(cost.Cycles(3000) == 9000);
  CHECK(GroupCost{.busy_cycles = 1000, .flash_cycles = 8000}.Cycles(3000) == 5000);
}

TEST_CASE("spare SRAM buys slices of a filter that is read many times, and never more than there is") {
  Searched searched(kHeavyFilter);
  Group group;
  const GroupCost direct = searched.estimator.Evaluate({0}, 0, {}, &group);
  CHECK(group.members[0].tiles.count == 1);
  CHECK_FALSE(group.members[0].buffered);

  const GroupCost sliced = searched.estimator.Evaluate({0}, 30000, {}, &group);
  CHECK(group.members[0].tiles.count > 1);
  CHECK(sliced.buffers.count == 2);
  CHECK(sliced.buffers.bytes() <= 30000);
  CHECK(sliced.flash_cycles < direct.flash_cycles);
  CHECK(sliced.Cycles(0) < direct.Cycles(0));
  CHECK(Searched(kHeavyFilter, {.buffer_weights = false}).estimator.Evaluate({0}, 30000, {}).buffers.count == 0);
}

}  // namespace
}  // namespace markeb::schedule
